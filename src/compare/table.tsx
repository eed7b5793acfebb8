import { downloadIcon } from '@jupyterlab/ui-components';
import { useState } from 'react';

import type { Run } from '../api/types';
import { Action } from '../ui/components';
import { textOf } from '../ui/format';
import { columnsOf, isItem, sortedBy, toCsv } from './results';

export function ResultsTable({ run, onChoose }: { run: Run; onChoose: (step: number) => void }) {
  const [order, setOrder] = useState({ key: '', descending: false });
  const unsorted = run.steps.filter(isItem);
  const columns = columnsOf(unsorted).map(each => ({ ...each, key: `${each.role} ${each.title}` }));
  const sorting = columns.find(({ key }) => key === order.key);
  const items = sorting ? sortedBy(unsorted, sorting, order.descending) : unsorted;

  function download(): void {
    const href = URL.createObjectURL(new Blob([toCsv(items, columns)], { type: 'text/csv' }));
    const download = `${run.name}-${run.id.slice(0, 6)}.csv`;
    Object.assign(document.createElement('a'), { href, download }).click();
    URL.revokeObjectURL(href);
  }

  const direction = order.descending ? 'descending' : 'ascending';
  return (
    <div className="nbrail-Results nbrail-RunPage-body">
      <Action label="Export CSV" icon={downloadIcon} onClick={download} />
      <table>
        <thead>
          <tr>
            {columns.map(({ key, title, role }) => (
              <th key={key} data-role={role} aria-sort={key === order.key ? direction : undefined}>
                <button
                  className="nbrail-Plain"
                  onClick={() =>
                    setOrder({ key, descending: key === order.key && !order.descending })
                  }
                >
                  {title}
                </button>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {items.map(step => (
            <tr key={step.id}>
              <td>
                <button className="nbrail-Link" onClick={() => onChoose(step.id)}>
                  {step.name}
                </button>
              </td>
              {columns.slice(1).map(({ key, read }) => (
                <td key={key} className="nbrail-Clipped" data-type={typeof read(step)}>
                  {textOf(read(step))}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
