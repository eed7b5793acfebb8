import type { CommandRegistry } from '@lumino/commands';
import { useReactFlow } from '@xyflow/react';
import {
  type KeyboardEvent,
  type MouseEvent as ReactMouseEvent,
  useCallback,
  useEffect,
  useMemo,
  useRef,
  useState,
} from 'react';

import type { Position } from '../../api/types';
import { ZoomButtons } from '../../graph/flow';
import { Action } from '../../ui/components';
import { useUpdates } from '../../ui/hooks';
import { pipelineIcon } from '../../ui/icons';
import { openMenu } from '../../ui/menu';
import { itemsOf } from '../model/items';
import { suggestLinks } from '../model/lineage';
import { CARD } from '../model/scene';
import { SidePanel } from '../panel/panel';
import { createActions, MENUS, type PickerName } from './actions';
import { Banners } from './banners';
import { useSession } from './context';
import { Drawer } from './drawer';
import { acceptFiles } from './drop';
import { type CanvasEdge, cardsOf, edgesOf, keeper } from './elements';
import { Graph } from './graph';
import { mapIcon } from './icons';
import { AddStep, Find } from './picker';
import { ActionButton, Toolbar } from './toolbar';
import { Viewport } from './viewport';

/** From this many steps on, the minimap shows unasked. */
const STEPS_FOR_MINIMAP = 12;

export function Canvas() {
  const session = useSession();
  const { editor } = session;
  useUpdates(editor.changed);
  const flow = useReactFlow();
  const [viewport] = useState(() => new Viewport(flow, editor));
  const [picker, setPicker] = useState<{ name: PickerName; at?: Position }>();
  const [actions] = useState(() =>
    createActions(session, viewport, (name, at) => setPicker({ name, at })),
  );
  const [panelShown, setPanelShown] = useState(true);
  const [mapWanted, setMapWanted] = useState<boolean>();
  const [keep] = useState(keeper<CanvasEdge>);
  const frame = useFrame(viewport);

  const { document, editable } = editor;
  const { run } = editor.history;
  const suggestions = useMemo(
    () => (run && editable ? suggestLinks(document, run) : []),
    [document, run, editable],
  );
  const cards = cardsOf(editor);
  const minimap = mapWanted ?? document.steps.length >= STEPS_FOR_MINIMAP;
  const onMenu = useCallback(
    (menu: keyof typeof MENUS, event: ReactMouseEvent | MouseEvent) => {
      event.preventDefault();
      event.stopPropagation();
      const point = { x: event.clientX, y: event.clientY };
      const at = { ...viewport.flow.screenToFlowPosition(point) };
      openMenu(actions, MENUS[menu], point, menu === 'background' ? { at } : undefined);
    },
    [actions, viewport],
  );
  const closePicker = () => {
    setPicker(undefined);
    viewport.focus();
  };

  return (
    <div
      className="nbrail-Canvas-layout"
      onKeyDown={event => runShortcut(event, actions, viewport)}
    >
      <Toolbar
        actions={actions}
        panelShown={panelShown}
        onTogglePanel={() => setPanelShown(!panelShown)}
      />
      <Banners />
      <div className="nbrail-Canvas-body">
        <div className="nbrail-Canvas-main">
          <div
            ref={frame}
            className="nbrail-Graph"
            role="region"
            aria-label="Graph"
            tabIndex={0}
            data-broken={editor.sync.broken || undefined}
          >
            {editor.sync.document && (
              <Graph
                cards={cards}
                edges={keep(edgesOf(editor, suggestions, cards))}
                minimap={minimap}
                onMenu={onMenu}
              />
            )}
            {editable && !itemsOf(document).length && <Welcome actions={actions} />}
            <ZoomButtons onFit={() => viewport.fit()}>
              <Action
                compact
                label="Minimap"
                icon={mapIcon}
                pressed={minimap}
                onClick={() => setMapWanted(!minimap)}
              />
            </ZoomButtons>
            {picker?.name === 'add' && (
              <AddStep at={() => picker.at ?? viewport.centre()} onClose={closePicker} />
            )}
            {picker?.name === 'find' && <Find onClose={closePicker} />}
          </div>
          <Drawer suggestions={suggestions} />
        </div>
        {panelShown && editor.sync.document && <SidePanel actions={actions} />}
      </div>
    </div>
  );
}

/** For the element around the graph, which takes dropped files and tells the viewport its size. */
function useFrame(viewport: Viewport) {
  const { editor, services } = useSession();
  const frame = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const detach = viewport.attach(frame.current!);
    if (document.activeElement?.matches('.nbrail-Canvas')) {
      viewport.focus(); // The tab was activated before there was a graph to take its keys.
    }
    const reveal = (_: unknown, ids: string[]) => viewport.reveal(ids);
    editor.revealed.connect(reveal);
    const stopAccepting = acceptFiles(
      frame.current!,
      services.documents,
      (paths, { clientX, clientY }) => {
        const { x, y } = viewport.flow.screenToFlowPosition({ x: clientX, y: clientY });
        editor.addFiles(paths, { x: x - CARD.width / 2, y: y - CARD.height / 2 });
        viewport.focus();
      },
    );
    return () => {
      editor.revealed.disconnect(reveal);
      stopAccepting();
      detach();
    };
  }, [editor, services, viewport]);
  return frame;
}

/** In fields, and in results that may be copied from, keys keep their usual meaning. */
function runShortcut(event: KeyboardEvent, actions: CommandRegistry, viewport: Viewport): void {
  const target = event.target as HTMLElement;
  if (!target.closest('input, textarea, select, .nbrail-SidePanel, .nbrail-Problems')) {
    actions.processKeydownEvent(event.nativeEvent);
    // The box that had the focus may just have been deleted, and the next key must still reach us.
    if (event.nativeEvent.defaultPrevented && /^(Delete|Backspace|[xzyg])$/i.test(event.key)) {
      viewport.focus();
    }
  }
}

function Welcome({ actions }: { actions: CommandRegistry }) {
  return (
    <div className="nbrail-Welcome">
      <pipelineIcon.react tag={null} />
      <h2>Start your pipeline</h2>
      <p>
        Drag notebooks and scripts here from the file browser. Then drag from one step's right edge
        to the next step, and run.
      </p>
      <ActionButton actions={actions} name="addStep" label="Search for a file" />
    </div>
  );
}
