import { Handle, type NodeProps, NodeResizeControl, Position as Side } from '@xyflow/react';
import { memo } from 'react';

import type { Comment } from '../../api/types';
import { Card, Frame, Ports, Toggle } from '../../graph/cards';
import { iconOfFile } from '../../ui/files';
import { update } from '../model/edits';
import { AS_TEXT } from '../panel/codecs';
import { useDraft } from '../panel/draft';
import { useSession } from './context';
import type { CardNode, CommentNode } from './elements';

function GroupToggle({ id, type, data }: NodeProps<CardNode>) {
  const { editor } = useSession();
  const onChange = (collapsed: boolean) => editor.setCollapsed(id, collapsed);
  return <Toggle name={data.title} collapsed={type === 'stack'} onChange={onChange} />;
}

function StepCard(props: NodeProps<CardNode>) {
  const icon = iconOfFile(props.data.file ?? '');
  return (
    <>
      <Card {...props.data}>
        {props.type === 'stack' ? <GroupToggle {...props} /> : <icon.react tag={null} />}
      </Card>
      <Ports isConnectable={props.isConnectable} />
    </>
  );
}

function GroupFrame(props: NodeProps<CardNode>) {
  return (
    <Frame {...props.data} toggle={<GroupToggle {...props} />}>
      <Ports isConnectable={props.isConnectable} />
    </Frame>
  );
}

function Note({
  id,
  data: { text, typing, editable },
  selected,
  isConnectable,
}: NodeProps<CommentNode>) {
  const { editor } = useSession();
  return (
    <>
      {typing ? (
        <NoteInput id={id} text={text} />
      ) : (
        <div className="nbrail-Note">{text || <i>Double-click to write</i>}</div>
      )}
      {selected && editable && (
        <NodeResizeControl
          minWidth={80}
          minHeight={36}
          onResizeEnd={(_, { width, height }) =>
            editor.arrange(
              update<Comment>([id], { width: Math.round(width), height: Math.round(height) }),
            )
          }
        />
      )}
      <Handle type="source" position={Side.Right} isConnectable={isConnectable} />
    </>
  );
}

function NoteInput({ id, text }: { id: string; text: string }) {
  const { editor } = useSession();
  const draft = useDraft(text, AS_TEXT, typed =>
    editor.edit(update<Comment>([id], { text: typed })),
  );
  return (
    <textarea
      className="nbrail-Note nodrag nowheel nopan"
      aria-label="Comment"
      placeholder="Write a comment"
      autoFocus
      value={draft.shown}
      onChange={event => draft.type(event.target.value)}
      onKeyDown={({ key, currentTarget }) =>
        key === 'Escape' && currentTarget.parentElement?.focus()
      }
      onBlur={() => {
        draft.handOver();
        editor.typeIn(null);
      }}
    />
  );
}

// A box that only moves keeps its content.
const unmoved = (a: NodeProps, b: NodeProps) =>
  a.data === b.data && a.selected === b.selected && a.isConnectable === b.isConnectable;

export const NODE_TYPES = {
  step: memo(StepCard, unmoved),
  stack: memo(StepCard, unmoved),
  frame: GroupFrame,
  comment: Note,
};
