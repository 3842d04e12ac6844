export { checkout } from './app.js';
