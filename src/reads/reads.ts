export { type EntityRead, type ReadEntityOptions, readEntity } from './read-entity.js'
export { type ListRead, type ReadListOptions, readList } from './read-list.js'
