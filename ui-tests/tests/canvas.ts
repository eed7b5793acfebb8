import type { Locator } from '@playwright/test';

import { expect, type Lab, test as base } from './lab';

interface Point {
  x: number;
  y: number;
}

/** The open pipeline canvas. */
export class Canvas {
  readonly root: Locator;
  readonly graph: Locator;
  readonly panel: Locator;
  readonly links: Locator;
  /** The state of the run that is shown. */
  readonly status: Locator;

  constructor(private readonly lab: Lab) {
    this.root = lab.page.locator('.nbrail-Canvas:visible');
    this.graph = this.root.locator('.nbrail-Graph');
    this.panel = this.root.locator('.nbrail-SidePanel');
    this.links = this.root.locator('.react-flow__edge-default');
    this.status = this.root.locator('.nbrail-Drawer').getByRole('status');
  }

  box(id: string): Locator {
    return this.root.locator(`.react-flow__node[data-id="${id}"]`);
  }

  button(name: string | RegExp): Locator {
    return this.root.getByRole('button', { name, exact: true });
  }

  field(group: string, label: string): Locator {
    return this.panel.getByRole('group', { name: group }).getByLabel(label, { exact: true });
  }

  async open(name: string, text: string): Promise<void> {
    this.lab.write(name, text);
    await this.lab.open(name);
    await expect(this.panel).toBeVisible();
  }

  /** A point in an element, by shares of its width and height. */
  async point(element: Locator, across = 0.5, down = 0.5): Promise<Point> {
    const { x, y, width, height } = (await element.boundingBox())!;
    return { x: x + across * width, y: y + down * height };
  }

  /** Presses and moves, and leaves the button down. */
  async carry(from: Locator, to: Point): Promise<void> {
    await from.hover();
    await this.lab.page.mouse.down();
    await this.lab.page.mouse.move(to.x, to.y, { steps: 6 });
  }

  async drag(from: Locator, to: Point): Promise<void> {
    await this.carry(from, to);
    await this.lab.page.mouse.up();
  }

  async link(from: string, to: string): Promise<void> {
    await this.drag(this.box(from).locator('.source'), await this.point(this.box(to)));
  }

  async choose(item: string): Promise<void> {
    await this.lab.page.locator('.lm-Menu').getByText(item, { exact: true }).click();
  }

  async run(how: string): Promise<void> {
    await this.button('More ways to run').click();
    await this.choose(how);
  }

  /** Saves, and gives what is then in the file. */
  async saved(name: string): Promise<string> {
    await this.lab.command('docmanager:save');
    return this.lab.read(name);
  }
}

export const test = base.extend<{ canvas: Canvas }>({
  canvas: ({ lab }, provide) => provide(new Canvas(lab)),
});
