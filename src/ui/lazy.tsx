import { ReactWidget } from '@jupyterlab/apputils';

import { Problem } from './components';
import { messageOf } from './format';

interface Session {
  render(): JSX.Element;
  dispose(): void;
}

/** Stands in the page until a canvas's code has come, which is fetched only when one opens. */
export class LazyCanvas<Own extends Session> extends ReactWidget {
  session: Own | null = null;
  private problem = '';

  constructor() {
    super();
    this.addClass('nbrail-Canvas');
    this.node.tabIndex = -1;
  }

  override dispose(): void {
    super.dispose();
    this.session?.dispose();
  }

  protected load<Code>(loading: Promise<Code>, start: (code: Code) => Own): void {
    loading
      .then(code => (this.session = this.isDisposed ? null : start(code)))
      .catch(error => (this.problem = messageOf(error)))
      .finally(() => this.update());
  }

  protected render(): JSX.Element | null {
    return this.problem ? <Problem>{this.problem}</Problem> : (this.session?.render() ?? null);
  }
}
