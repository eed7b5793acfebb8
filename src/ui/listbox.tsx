import { type KeyboardEvent, type ReactNode, useEffect, useId, useRef, useState } from 'react';

const SPARE_ROWS = 8;

interface ListboxProps<Item> {
  label: string;
  className: string;
  items: Item[];
  rowHeight: number;
  /** The index of the chosen item, or -1. */
  chosen: number;
  /** Whether the choice moves by itself. The list then stays where the user has scrolled to. */
  following?: boolean;
  onChoose: (item: Item) => void;
  children: (item: Item) => ReactNode;
}

/** A list to choose from. It draws only the rows in sight, so its length costs nothing. */
export function Listbox<Item>(props: ListboxProps<Item>) {
  const { label, className, items, rowHeight, chosen, following, onChoose, children } = props;
  const id = useId();
  const view = useRef<HTMLDivElement>(null);
  const [topRow, setTopRow] = useState(0);
  const first = Math.max(0, topRow - SPARE_ROWS);
  const end = topRow + Math.ceil(window.innerHeight / rowHeight) + SPARE_ROWS;

  const placedAt = useRef(0);

  useEffect(() => {
    const list = view.current;
    if (list && chosen >= 0 && !(following && list.scrollTop !== placedAt.current)) {
      const top = chosen * rowHeight;
      list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + rowHeight - list.clientHeight));
      placedAt.current = list.scrollTop;
    }
  }, [chosen, following, rowHeight]);

  function onKeyDown(event: KeyboardEvent): void {
    const moves = { ArrowDown: chosen + 1, ArrowUp: chosen - 1, Home: 0, End: items.length - 1 };
    const item = items[moves[event.key as keyof typeof moves]];
    if (item) {
      event.preventDefault();
      onChoose(item);
    }
  }

  return (
    <div
      ref={view}
      className={`nbrail-Listbox ${className}`}
      role="listbox"
      aria-label={label}
      aria-activedescendant={chosen >= first && chosen < end ? `${id}${chosen}` : undefined}
      tabIndex={0}
      onKeyDown={onKeyDown}
      onScroll={event => setTopRow(Math.floor(event.currentTarget.scrollTop / rowHeight))}
    >
      <div style={{ height: items.length * rowHeight, paddingTop: first * rowHeight }}>
        {items.slice(first, end).map((item, offset) => (
          <div
            key={first + offset}
            id={`${id}${first + offset}`}
            role="option"
            aria-selected={first + offset === chosen}
            aria-posinset={first + offset + 1}
            aria-setsize={items.length}
            style={{ height: rowHeight }}
            onClick={() => onChoose(item)}
          >
            {children(item)}
          </div>
        ))}
      </div>
    </div>
  );
}
