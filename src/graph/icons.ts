import fit from '../../style/icons/fit.svg';
import outdated from '../../style/icons/outdated.svg';
import zoomIn from '../../style/icons/zoom-in.svg';
import zoomOut from '../../style/icons/zoom-out.svg';
import { icon } from '../ui/icons';

export const fitIcon = icon('fit', fit);
export const outdatedIcon = icon('outdated', outdated);
export const zoomInIcon = icon('zoom-in', zoomIn);
export const zoomOutIcon = icon('zoom-out', zoomOut);
