/** JupyterLab's own renderers, inside React. All that they are given is untrusted. */
import type { IEditorLanguageRegistry } from '@jupyterlab/codemirror';
import type { IAttachments, ICell, IOutput } from '@jupyterlab/nbformat';
import { OutputAreaModel, SimplifiedOutputArea } from '@jupyterlab/outputarea';
import type { IRenderMimeRegistry } from '@jupyterlab/rendermime';
import { JSONExt } from '@lumino/coreutils';
import { MessageLoop } from '@lumino/messaging';
import { Widget } from '@lumino/widgets';
import { useEffect, useLayoutEffect, useMemo, useRef } from 'react';

export interface Renderers {
  rendermime: IRenderMimeRegistry;
  languages: IEditorLanguageRegistry;
  language: string;
}

const OUTPUTS_SHOWN_AT_FIRST = 50;

export function Source({
  text,
  highlight,
  renderers,
}: {
  text: string;
  highlight: boolean;
  renderers: Renderers;
}) {
  const node = useRef<HTMLPreElement>(null);
  useLayoutEffect(() => node.current?.replaceChildren(text), [text]);
  useEffect(() => {
    let wanted = true;
    if (highlight) {
      const { languages, language } = renderers;
      const code = document.createElement('code');
      void languages
        .highlight(text, languages.findBest(language), code)
        .then(() => wanted && node.current?.replaceChildren(code));
    }
    return () => void (wanted = false);
  }, [text, highlight, renderers]);
  return <pre ref={node} className="nbrail-Cell-source" />;
}

export function Outputs({
  outputs,
  renderers: { rendermime },
}: {
  outputs: IOutput[];
  renderers: Renderers;
}) {
  const host = useRef<HTMLDivElement>(null);
  const shown = useRef<{ model: OutputAreaModel; outputs: IOutput[] }>();

  useLayoutEffect(() => {
    const model = new OutputAreaModel({ trusted: false });
    const area = new SimplifiedOutputArea({
      model,
      rendermime,
      maxNumberOutputs: OUTPUTS_SHOWN_AT_FIRST,
    });
    shown.current = { model, outputs: [] };
    // Not Widget.attach, which refuses a host that is not in the page yet.
    MessageLoop.sendMessage(area, Widget.Msg.BeforeAttach);
    host.current?.append(area.node);
    MessageLoop.sendMessage(area, Widget.Msg.AfterAttach);
    return () => {
      MessageLoop.sendMessage(area, Widget.Msg.BeforeDetach);
      area.node.remove();
      MessageLoop.sendMessage(area, Widget.Msg.AfterDetach);
      area.dispose();
      model.dispose();
    };
  }, [rendermime]);

  useLayoutEffect(() => {
    if (!shown.current) {
      return;
    }
    const { model, outputs: before } = shown.current;
    const added = addedOutputs(before, outputs);
    if (!added) {
      model.clear();
    }
    (added ?? outputs).forEach(output => model.add(output));
    shown.current.outputs = outputs;
  }, [outputs, rendermime]);

  return <div ref={host} className="nbrail-Cell-outputs" />;
}

/** What to append to `before` to get `after`, so that what is on screen stays. Null if that is not enough. */
function addedOutputs(before: IOutput[], after: IOutput[]): IOutput[] | null {
  const firstChanged = before.findIndex(
    (output, index) => !JSONExt.deepEqual(output, after[index] ?? null),
  );
  if (firstChanged < 0) {
    return after.slice(before.length);
  }
  const [old, grown] = [before[firstChanged], after[firstChanged]];
  if (
    firstChanged === before.length - 1 &&
    old?.output_type === 'stream' &&
    grown &&
    grown.name === old.name
  ) {
    const [start, text] = [String(old.text), String(grown.text)];
    return text.startsWith(start)
      ? [{ ...grown, text: text.slice(start.length) }, ...after.slice(before.length)]
      : null;
  }
  return null;
}

export function Markdown({ cell, renderers }: { cell: ICell; renderers: Renderers }) {
  const outputs = useMemo(() => {
    const text = withAttachments(String(cell.source), (cell.attachments ?? {}) as IAttachments);
    return [{ output_type: 'display_data', data: { 'text/markdown': text }, metadata: {} }];
  }, [cell]);
  return <Outputs outputs={outputs} renderers={renderers} />;
}

function withAttachments(markdown: string, attachments: IAttachments): string {
  return markdown.replace(/attachment:([^\s)"']+)/g, (link, name: string) => {
    const [type, data] = Object.entries(attachments[name.replaceAll('%20', ' ')] ?? {})[0] ?? [];
    return type ? `data:${type};base64,${[data].flat().join('').replace(/\s/g, '')}` : link;
  });
}
