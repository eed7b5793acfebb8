import { Signal } from '@lumino/signaling';

/** What a dialog holds. It lives outside React, since the dialog's buttons do. */
export class Draft<Fields extends object> {
  readonly changed = new Signal<this, void>(this);

  constructor(public fields: Fields) {}

  edit(change: Partial<Fields>): void {
    this.fields = { ...this.fields, ...change };
    this.changed.emit();
  }

  /** The `value` and `onChange` of the control for one field. */
  bind<Key extends keyof Fields>(key: Key) {
    return {
      value: this.fields[key],
      onChange: (value: unknown) => this.edit({ [key]: value } as Partial<Fields>),
    };
  }
}
