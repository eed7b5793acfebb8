/** The properties of all but a step. */
import type { Comment, Group, PipelineDocument } from '../../api/types';
import { Checkbox } from '../../ui/components';
import { update } from '../model/edits';
import { NO_SETTINGS, titleOf } from '../model/items';
import { link, unlink } from '../model/links';
import { useSession } from '../view/context';
import { AS_TEXT, OPTIONAL_TEXT, parametersLike, REQUIRED_TEXT } from './codecs';
import { LinksField, Section, TableField, TextField } from './fields';
import { binder, DataFields, RunningSections, type SettingsProps } from './settings';

export function PipelineForm() {
  const { editor } = useSession();
  const { document } = editor;
  const change = (fields: Partial<PipelineDocument>) =>
    editor.edit(before => ({ ...before, ...fields }));
  const bind = binder(document, change);
  const defaults: SettingsProps = {
    settings: document.defaults,
    inherited: NO_SETTINGS,
    onChange: fields =>
      editor.edit(before => ({ ...before, defaults: { ...before.defaults, ...fields } })),
  };
  return (
    <>
      <TextField
        label="Name"
        placeholder="As the file is called"
        codec={OPTIONAL_TEXT}
        {...bind('name')}
      />
      <TextField label="Description" multiline codec={OPTIONAL_TEXT} {...bind('description')} />
      <TableField
        label="Parameters"
        columns={['Name', 'Default', 'Help']}
        codec={parametersLike(document.parameters)}
        help="Each step gets those that it defines."
        {...bind('parameters')}
      />
      <Checkbox
        label="Run independent steps side by side"
        checked={document.parallel}
        onChange={parallel => change({ parallel })}
      />
      <h3>Defaults for every step</h3>
      <Section title="Variables and files" open={document.defaults.env !== null}>
        <DataFields {...defaults} />
      </Section>
      <RunningSections {...defaults} />
    </>
  );
}

export function CommentForm({ comment: { id, text, attached_to } }: { comment: Comment }) {
  const { editor } = useSession();
  const { steps, groups } = editor.document;
  return (
    <>
      <TextField
        label="Text"
        multiline
        codec={AS_TEXT}
        value={text}
        onChange={typed => editor.edit(update<Comment>([id], { text: typed }))}
      />
      <LinksField
        label="Attached to"
        chosen={attached_to}
        titles={
          new Map([
            ...steps.map(step => [step.id, titleOf(step)] as const),
            ...groups.map(group => [group.id, group.label] as const),
          ])
        }
        onAdd={to => editor.edit(link([[id, to]]))}
        onRemove={to => editor.edit(unlink([[id, to]]))}
      />
    </>
  );
}

export function GroupForm({ group: { id, label, collapsed } }: { group: Group }) {
  const { editor } = useSession();
  return (
    <>
      <TextField
        label="Label"
        codec={REQUIRED_TEXT}
        value={label}
        onChange={typed => editor.edit(update<Group>([id], { label: typed }))}
      />
      <Checkbox
        label="Collapsed"
        checked={collapsed}
        onChange={checked => editor.setCollapsed(id, checked)}
      />
    </>
  );
}
