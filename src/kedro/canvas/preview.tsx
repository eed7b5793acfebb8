import { useState } from 'react';

import type { DatasetPreview, KedroDataset } from '../../api/types';
import { Action, Problem } from '../../ui/components';
import { messageOf } from '../../ui/format';
import type { KedroSession } from './session';

interface PreviewProps {
  session: KedroSession;
  spellings: KedroDataset[];
}

/** Only on request, since loading a dataset may run a costly query. */
export function Preview({ session, spellings }: PreviewProps) {
  const [shown, setShown] = useState<DatasetPreview | string | 'loading'>();
  const { target, options, services } = session;
  function load(name: string): void {
    setShown('loading');
    services.kedro
      .preview({ target, name, kedro: options })
      .then(setShown, error => setShown(messageOf(error)));
  }
  const stored = spellings.filter(({ in_memory }) => !in_memory);
  if (!stored.length) {
    return (
      <p className="nbrail-Hint">
        It exists only during a run. Open a node that reads it as a notebook.
      </p>
    );
  }
  return (
    <>
      <div className="nbrail-Properties-actions">
        {stored.map(({ name }) => (
          <Action
            key={name}
            label={stored.length > 1 ? `Preview as ${name.split('@')[1] ?? name}` : 'Preview'}
            disabled={shown === 'loading'}
            onClick={() => load(name)}
          />
        ))}
      </div>
      {typeof shown === 'object' && (
        <div className="nbrail-Preview" role="region" aria-label="Preview" tabIndex={0}>
          <Content {...shown} />
        </div>
      )}
      {typeof shown === 'string' &&
        (shown === 'loading' ? (
          <p className="nbrail-Hint">Loading…</p>
        ) : (
          <Problem>{shown}</Problem>
        ))}
    </>
  );
}

function Content({ columns, rows, image, text }: DatasetPreview) {
  if (!columns) {
    return image ? (
      <img src={`data:image/png;base64,${image}`} alt="The dataset" />
    ) : (
      <pre>{text}</pre>
    );
  }
  return (
    <table>
      <thead>
        <tr>
          {columns.map((name, index) => (
            <th key={index}>{name}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, index) => (
          <tr key={index}>
            {row.map((value, column) => (
              <td key={column}>{value}</td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
