import { useEffect, useState } from 'react';

import { type Api, isActive } from '../api/client';
import type { HistoryPoint, RunDeleted, RunUpdated } from '../api/types';
import type { RunFeed } from '../runs/feed';
import { Problem } from '../ui/components';
import { formatDuration, formatMoment, formatStatus, messageOf, plural } from '../ui/format';

interface PageProps {
  path: string;
  api: Api;
  feed: RunFeed;
  onOpen: (run: string) => unknown;
}

/** How long a target's runs took, and the numbers that they returned. */
export function HistoryPage({ path, api, feed, onOpen }: PageProps) {
  const [points, setPoints] = useState<HistoryPoint[]>([]);
  const [problem, setProblem] = useState('');
  useEffect(() => {
    let latest = 0;
    async function load(): Promise<void> {
      const question = ++latest;
      const answer = await api.history(path).catch(messageOf);
      if (question === latest) {
        setProblem(typeof answer === 'string' ? answer : '');
        setPoints(shown => (typeof answer === 'string' ? shown : answer));
      }
    }
    const onChanged = (_: unknown, { run }: RunUpdated | RunDeleted) =>
      void (run.path === path && !isActive(run) && load());
    void load();
    feed.changed.connect(onChanged);
    feed.connected.connect(load);
    return () => {
      feed.changed.disconnect(onChanged);
      feed.connected.disconnect(load);
    };
  }, [path, api, feed]);
  const names = [...new Set(points.flatMap(({ numbers }) => Object.keys(numbers)))];
  const shared = { points, onOpen };
  return (
    <div className="nbrail-History">
      <header>
        <h2>{path}</h2>
        <p className="nbrail-Hint">The last {plural(points.length, 'run')}, oldest first</p>
        {problem && <Problem>{problem}</Problem>}
      </header>
      <Chart {...shared} title="Duration" read={({ seconds }) => seconds} format={formatDuration} />
      {names.map(name => (
        <Chart {...shared} key={name} title={name} read={({ numbers }) => numbers[name] ?? null} />
      ))}
    </div>
  );
}

interface ChartProps {
  title: string;
  points: HistoryPoint[];
  read: (point: HistoryPoint) => number | null;
  format?: (value: number) => string;
  onOpen: (run: string) => unknown;
}

const formatNumber = (value: number) =>
  String(Number.isInteger(value) ? value : Number(value.toPrecision(6)));

function Chart({ title, points, read, format = formatNumber, onOpen }: ChartProps) {
  const marks = points.flatMap((point, index) => {
    const value = read(point);
    const x = points.length > 1 ? (100 * index) / (points.length - 1) : 50;
    return value === null ? [] : [{ point, value, x }];
  });
  const values = marks.map(({ value }) => value);
  const [low, high, latest] = [Math.min(...values), Math.max(...values), values.at(-1)];
  const y = (value: number) => (high > low ? (100 * (high - value)) / (high - low) : 50);
  return latest === undefined ? null : (
    <figure className="nbrail-Chart" aria-label={title}>
      <figcaption>
        <span className="nbrail-Clipped">{title}</span>
        <strong>{format(latest)}</strong>
      </figcaption>
      <div className="nbrail-Chart-scale nbrail-Hint">
        <span>{high > low && format(high)}</span>
        <span>{high > low && format(low)}</span>
      </div>
      <div className="nbrail-Chart-plot">
        <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden>
          <polyline points={marks.map(({ x, value }) => `${x},${y(value)}`).join(' ')} />
        </svg>
        {marks.map(({ point: { id, status, created_at }, value, x }) => (
          <button
            key={id}
            data-status={status}
            style={{ left: `${x}%`, top: `${y(value)}%` }}
            title={`${format(value)} · ${formatStatus(status)} · ${formatMoment(created_at)}`}
            onClick={() => onOpen(id)}
          />
        ))}
      </div>
    </figure>
  );
}
