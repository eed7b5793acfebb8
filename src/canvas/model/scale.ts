import type { PipelineDocument, Position } from '../../api/types';
import { groupsAround, type Item, itemsOf, mapItems } from './items';

/** Elyra's boxes are smaller than ours, so its positions are spread out for showing. */
const ELYRA_SPREAD = 1.4;
/** A supernode's contents that lie further from it than this are in coordinates of their own. */
const FAR = 600;
const NO_SHIFT = { x: 0, y: 0 };

export const isElyra = (path: string) => /\.pipeline$/i.test(path);

/** Converts between the lengths of a file and those of the canvas. What was not moved comes back exactly. */
export class Scale {
  private readonly factor: number;
  private readonly originals = new Map<number, number>();

  /** How far each supernode's contents are moved, to show where it is. They stay put while the file is open. */
  private readonly shifts: Map<string | null, Position>;

  constructor(path: string, earlier?: Scale) {
    this.factor = isElyra(path) ? ELYRA_SPREAD : 1;
    this.shifts = new Map(earlier?.shifts);
  }

  toCanvas(document: PipelineDocument): PipelineDocument {
    if (this.factor !== 1) {
      this.findShifts(document);
    }
    return convert(this.shifted(document, 1), length => {
      this.originals.set(length * this.factor, length);
      return length * this.factor;
    });
  }

  toFile(document: PipelineDocument): PipelineDocument {
    document.groups.forEach(({ id }) => this.shifts.set(id, this.shifts.get(id) ?? NO_SHIFT));
    const original = (length: number) =>
      this.originals.get(length) ?? Math.round(length / this.factor);
    return this.shifted(convert(document, original), -1);
  }

  private findShifts(document: PipelineDocument): void {
    const depth = (item: Item) => groupsAround(document, item).length;
    const unknown = document.groups.filter(({ id }) => !this.shifts.has(id));
    for (const { id, group, position } of unknown.sort((a, b) => depth(a) - depth(b))) {
      const held = itemsOf(document).flatMap(item => (item.group === id && item.position) || []);
      const outer = this.shifts.get(group) ?? NO_SHIFT;
      const [x, y] = (['x', 'y'] as const).map(axis =>
        position && held.length
          ? Math.round(position[axis] - Math.min(...held.map(at => at[axis])))
          : 0,
      ) as [number, number];
      this.shifts.set(id, Math.hypot(x, y) > FAR ? { x: outer.x + x, y: outer.y + y } : outer);
    }
  }

  private shifted(document: PipelineDocument, sign: 1 | -1): PipelineDocument {
    return mapItems(document, item => {
      const [at, by] = [item.position, this.shifts.get(item.group)];
      return at && by
        ? { ...item, position: { x: at.x + sign * by.x, y: at.y + sign * by.y } }
        : item;
    });
  }
}

function convert(document: PipelineDocument, by: (length: number) => number): PipelineDocument {
  return mapItems(document, item => ({
    ...item,
    position: item.position && { x: by(item.position.x), y: by(item.position.y) },
    ...('text' in item && {
      width: item.width && by(item.width),
      height: item.height && by(item.height),
    }),
  }));
}
