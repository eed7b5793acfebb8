import comment from '../../../style/icons/comment.svg';
import group from '../../../style/icons/group.svg';
import layout from '../../../style/icons/layout.svg';
import map from '../../../style/icons/map.svg';
import panel from '../../../style/icons/panel.svg';
import { icon } from '../../ui/icons';

export const commentIcon = icon('comment', comment);
export const groupIcon = icon('group', group);
export const layoutIcon = icon('layout', layout);
export const mapIcon = icon('map', map);
export const panelIcon = icon('panel', panel);
