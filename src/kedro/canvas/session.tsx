/** The way into the Kedro canvas's code. Nothing outside may import it except by `import()`. */
import { PathExt } from '@jupyterlab/coreutils';
import { JSONExt, type ReadonlyPartialJSONValue } from '@lumino/coreutils';
import { Signal } from '@lumino/signaling';
import { ReactFlowProvider } from '@xyflow/react';

import type { KedroNode, KedroOptions, KedroProject, RunRequest, StepRun } from '../../api/types';
import { RunHistory } from '../../canvas/model/history';
import { Command } from '../../commands';
import { recordsByNode } from '../../graph/progress';
import { saveTargets } from '../../run/saving';
import type { Services } from '../../services';
import { messageOf } from '../../ui/format';
import { orNotify } from '../../ui/notices';
import type { KedroApi } from '../api';
import { KedroCanvas } from './canvas';
import { type Layout, layOut } from './layout';
import { prefixesOf, type Scene, sceneOf, type Vertex } from './scene';

/** An edit may come from any editor, so the server is asked. It answers from its cache while no file has changed. */
const LOOK_AGAIN_MS = 2000;
const MOST_NODES_SHOWN_OPEN = 40;

export interface KedroServices extends Services {
  kedro: KedroApi;
}

/** An open canvas: the project as it was last read, how it is shown, and its runs. */
export class KedroSession {
  readonly changed = new Signal<this, void>(this);
  readonly history: RunHistory;
  project: KedroProject | null = null;
  /** Why it cannot be read just now. The last good graph stays. */
  problem = '';
  tags: string[] = [];
  selection = new Set<string>();
  scene: Scene = { vertices: [], lines: [] };
  layout: Layout = layOut(this.scene);
  /** Counts the times that the user has asked for another view, which is then fitted into sight. */
  views = 0;
  private collapsed: Set<string> | null = null;
  private looking: KedroOptions | null = null;
  private readonly timer: ReturnType<typeof setInterval>;

  constructor(
    readonly target: string,
    public options: KedroOptions,
    readonly services: KedroServices,
    isVisible: () => boolean,
  ) {
    this.history = new RunHistory(services.api, services.feed, target, isVisible);
    this.history.changed.connect(() => this.changed.emit(), this);
    const lookIfSeen = () => isVisible() && !document.hidden && void this.look();
    services.documents.services.contents.fileChanged.connect(lookIfSeen, this);
    this.timer = setInterval(lookIfSeen, LOOK_AGAIN_MS);
    this.choose(options);
  }

  dispose(): void {
    clearInterval(this.timer);
    Signal.clearData(this);
    this.history.dispose();
  }

  render(): JSX.Element {
    return (
      <ReactFlowProvider>
        <KedroCanvas session={this} />
      </ReactFlowProvider>
    );
  }

  get selected(): Vertex[] {
    return this.scene.vertices.filter(({ id }) => this.selection.has(id));
  }

  /** By node. One that the run left out shows as it does before any run. */
  get records(): Map<string, StepRun[]> {
    const steps = this.history.run?.steps ?? [];
    return recordsByNode({
      steps: steps.filter(({ reason }) => reason !== 'It was not selected.'),
    });
  }

  choose(change: KedroOptions): void {
    this.options = { ...this.options, ...change };
    this.history.options = { kedro: this.options };
    this.changed.emit();
    void this.look(true);
  }

  select(ids: Iterable<string>): void {
    this.selection = new Set(ids);
    this.changed.emit();
  }

  filter(tags: string[]): void {
    this.tags = tags;
    this.draw(true);
  }

  setCollapsed(namespace: string, collapsed: boolean): void {
    this.collapsed?.[collapsed ? 'add' : 'delete'](namespace);
    this.draw(true);
  }

  /** Starts a run at once, of the nodes that the tags leave in sight. */
  run(request: Omit<RunRequest, 'target'>): Promise<void> {
    const { api, feed } = this.services;
    const kedro = { ...this.options, tags: this.tags };
    return this.saved('Not run', async () =>
      feed.announce(await api.start({ ...request, kedro, target: this.target })),
    );
  }

  /** Opens the Run dialog, or the Schedule dialog. */
  ask(command: typeof Command.run | typeof Command.schedule): Promise<void> {
    const { pipeline, env } = this.options;
    const kedro = { pipeline: pipeline ?? '', env: env ?? '', tags: this.tags.join(', ') };
    return this.saved('Not run', () =>
      this.services.commands.execute(command, { target: this.target, kedro }),
    );
  }

  openAsNotebook({ name }: KedroNode): Promise<void> {
    const { kedro, documents } = this.services;
    return this.saved('Not opened', async () => {
      const { path } = await kedro.writeNotebook({
        target: this.target,
        name,
        kedro: this.options,
      });
      await documents.services.kernelspecs.refreshSpecs();
      documents.openOrReveal(path);
    });
  }

  async openSource({ file, line }: KedroNode): Promise<void> {
    const { documents, commands } = this.services;
    if (file) {
      await documents.openOrReveal(PathExt.join(this.target, file))?.revealed;
      await commands.execute('fileeditor:go-to-line', { line, column: 1 });
    }
  }

  /** The project's code and configuration must hold what the user sees. */
  private async saved(failure: string, act: () => Promise<unknown>): Promise<void> {
    await orNotify(failure, () => saveTargets(this.services, [this.target]).then(act));
  }

  private async look(isNewView = false): Promise<void> {
    const { target, options } = this;
    if (this.looking === options) {
      return;
    }
    this.looking = options;
    const answer = await this.services.kedro.inspect({ target, kedro: options }).catch(messageOf);
    if (options !== this.options) {
      return;
    }
    this.looking = null;
    const isSame = JSONExt.deepEqual(
      answer as ReadonlyPartialJSONValue,
      (this.problem || this.project) as ReadonlyPartialJSONValue,
    );
    if (typeof answer === 'string') {
      this.problem = answer;
      this.changed.emit();
    } else if (isNewView || !isSame) {
      const isFirst = !this.project;
      [this.project, this.problem] = [answer, ''];
      this.tags = this.tags.filter(tag => answer.nodes.some(({ tags }) => tags.includes(tag)));
      const crowded = answer.nodes.length > MOST_NODES_SHOWN_OPEN ? answer.nodes : [];
      this.collapsed ??= new Set(crowded.flatMap(({ namespace }) => prefixesOf(namespace)));
      this.draw(isNewView || isFirst);
      void this.history.plan();
    }
  }

  private draw(isNewView: boolean): void {
    if (this.project && this.collapsed) {
      this.scene = sceneOf(this.project, this.tags, this.collapsed);
      this.layout = layOut(this.scene);
      this.views += Number(isNewView);
      this.changed.emit();
    }
  }
}
