import { canvasPlugin } from './canvas/plugin';
import { comparePlugin } from './compare/plugin';
import { dataikuPlugin } from './dataiku/plugin';
import { debuggingPlugin } from './debugging/plugin';
import { enginesPlugin } from './engines/plugin';
import { dataJobsPlugin } from './jobs/plugin';
import { kedroPlugin } from './kedro/plugin';
import { runPlugin } from './run/plugin';
import { runPagesPlugin, runsPlugin, sidebarPlugin, statusPlugin } from './runs/plugins';
import { schedulesPlugin } from './schedules/plugin';
import { servicesPlugin } from './services';
import { taggingPlugin } from './tagging/plugin';

export default [
  servicesPlugin,
  taggingPlugin,
  runPlugin,
  runsPlugin,
  debuggingPlugin,
  comparePlugin,
  dataJobsPlugin,
  runPagesPlugin,
  sidebarPlugin,
  statusPlugin,
  schedulesPlugin,
  canvasPlugin,
  kedroPlugin,
  enginesPlugin,
  dataikuPlugin,
];
