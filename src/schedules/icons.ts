import pause from '../../style/icons/pause.svg';
import schedule from '../../style/icons/schedule.svg';
import { icon } from '../ui/icons';

export const scheduleIcon = icon('schedule', schedule);
export const pauseIcon = icon('pause', pause);
