import type { DataikuExport } from '../../api/types';
import { saveTargets } from '../../run/saving';
import type { Services } from '../../services';
import { listIn } from '../../ui/format';
import { DssDraft } from '../draft';

export type Stage = NonNullable<DataikuExport['stages']>[number];

/** As typed. What is empty is left to the server. */
const BLANK = {
  target: '',
  git: '',
  ref: '',
  project: '',
  connection: '',
  folder_connection: '',
  format: '',
  code_env: '',
  recipe_type: '',
  prefix: '',
  pipeline: '',
  env: '',
  folders: '',
  tables: '',
  zones: '',
};

type Fields = typeof BLANK & { stages: Stage[]; force: boolean };

/** What the export dialog holds. */
export class ExportDraft extends DssDraft<Fields> {
  constructor(target: string, services: Services) {
    const stages: Stage[] = ['library', 'datasets', 'recipes', 'zones'];
    super({ ...BLANK, target, stages, force: false }, services);
  }

  submit(isPreview: boolean): Promise<void> {
    return this.attempt(isPreview ? 'Comparing…' : 'Exporting…', async () => {
      const { target, pipeline, env, folders, tables, zones, stages, force, ...others } =
        this.fields;
      if (!stages.length) {
        throw new Error('Choose at least one stage.');
      }
      await saveTargets(this.services, others.git ? [] : [target]);
      const given = Object.entries(others).map(([name, text]) => [name, text.trim() || undefined]);
      await this.send('dataiku', {
        ...Object.fromEntries(given),
        target: target.trim() || '.',
        kedro: { pipeline: pipeline.trim() || null, env: env.trim() || null },
        folders: listIn(folders),
        tables: listIn(tables),
        zones: listIn(zones),
        stages,
        force,
        dry_run: isPreview,
      });
    });
  }
}
