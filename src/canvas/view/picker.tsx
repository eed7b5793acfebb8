import { PathExt } from '@jupyterlab/coreutils';
import type { LabIcon } from '@jupyterlab/ui-components';
import { type KeyboardEvent, useEffect, useId, useState } from 'react';

import type { Position } from '../../api/types';
import { iconOfFile } from '../../ui/files';
import { titleOf } from '../model/items';
import { fromPipeline } from '../model/paths';
import { runnableFiles } from '../model/search';
import { useSession } from './context';
import { commentIcon, groupIcon } from './icons';

const MOST_SHOWN = 10;

interface Choice {
  id: string;
  title: string;
  detail: string;
  icon: LabIcon;
}

export function AddStep({ at, onClose }: { at: () => Position; onClose: () => void }) {
  const { editor, services } = useSession();
  const [paths, setPaths] = useState<string[]>([]);
  const [searching, setSearching] = useState(true);
  useEffect(() => {
    let wanted = true;
    void (async () => {
      for await (const found of runnableFiles(services.documents.services.contents, editor.path)) {
        if (!wanted) {
          return;
        }
        setPaths(before => [...before, ...found]);
      }
      setSearching(false);
    })();
    return () => void (wanted = false);
  }, [editor, services]);
  const choices = paths.map(id => ({
    id,
    title: PathExt.basename(id),
    detail: PathExt.dirname(fromPipeline(editor.path, id)),
    icon: iconOfFile(id),
  }));
  return (
    <Picker
      label="Search for a notebook, script, data job or pipeline"
      {...{ choices, searching, onClose }}
      onPick={path => editor.addFiles([path], at())}
    />
  );
}

export function Find({ onClose }: { onClose: () => void }) {
  const { editor } = useSession();
  const { steps, groups, comments } = editor.document;
  const choices = [
    ...steps.map(step => ({
      id: step.id,
      title: titleOf(step),
      detail: step.run,
      icon: iconOfFile(step.run),
    })),
    ...groups.map(({ id, label }) => ({ id, title: label, detail: '', icon: groupIcon })),
    ...comments.map(({ id, text }) => ({ id, title: text, detail: '', icon: commentIcon })),
  ];
  return (
    <Picker
      label="Find a step, group or comment"
      choices={choices}
      onPick={id => editor.reveal(id)}
      onClose={onClose}
    />
  );
}

interface PickerProps {
  label: string;
  choices: Choice[];
  searching?: boolean;
  onPick: (id: string) => void;
  onClose: () => void;
}

function Picker({ label, choices, searching, onPick, onClose }: PickerProps) {
  const id = useId();
  const [query, setQuery] = useState('');
  const [active, setActive] = useState(0);
  const words = query.toLowerCase().split(/\s+/);
  const matches = choices.filter(({ title, detail }) =>
    words.every(word => `${detail}/${title}`.toLowerCase().includes(word)),
  );
  const shown = matches.slice(0, MOST_SHOWN);
  const pick = (choice?: Choice) => {
    if (choice) {
      onClose();
      onPick(choice.id);
    }
  };
  function onKeyDown(event: KeyboardEvent): void {
    const move = (by: number) => () =>
      setActive(Math.max(0, Math.min(active + by, shown.length - 1)));
    const act = {
      ArrowDown: move(1),
      ArrowUp: move(-1),
      Enter: () => pick(shown[active]),
      Escape: onClose,
    }[event.key];
    if (act) {
      event.preventDefault();
      act();
    }
  }
  return (
    // The focus stays in the box, since losing it closes the picker.
    <div
      className="nbrail-Picker"
      onMouseDown={event => event.target instanceof HTMLInputElement || event.preventDefault()}
    >
      <input
        role="combobox"
        aria-label={label}
        aria-expanded={shown.length > 0}
        aria-controls={id}
        aria-activedescendant={shown[active] && `${id}${active}`}
        placeholder={label}
        autoFocus
        spellCheck={false}
        value={query}
        onChange={event => {
          setQuery(event.target.value);
          setActive(0);
        }}
        onKeyDown={onKeyDown}
        onBlur={onClose}
      />
      <div
        id={id}
        className="nbrail-Listbox"
        role="listbox"
        aria-label="Matches"
        hidden={!shown.length}
      >
        {shown.map((choice, index) => (
          <div
            key={choice.id}
            id={`${id}${index}`}
            role="option"
            aria-selected={index === active}
            onClick={() => pick(choice)}
          >
            <choice.icon.react tag={null} />
            <span className="nbrail-Clipped">{choice.title}</span>
            <span className="nbrail-Clipped nbrail-Hint">{choice.detail}</span>
          </div>
        ))}
      </div>
      {matches.length > shown.length && (
        <p className="nbrail-Hint">
          {matches.length - shown.length} more. Type to narrow them down.
        </p>
      )}
      {!matches.length && (
        <p className="nbrail-Hint">{searching ? 'Searching…' : 'Nothing matches.'}</p>
      )}
    </div>
  );
}
