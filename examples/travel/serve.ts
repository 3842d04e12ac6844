// The services on their own, for Docker Compose.
import { Services } from './services.js';

const port = Number(process.env.PORT ?? 4000);
await new Services().listen(port, process.env.HOST);
console.log(`The services are listening on port ${port}.`);
