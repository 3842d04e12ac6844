// The services on their own, for Docker Compose.
import { Services } from './services.js';

await new Services().listen(Number(process.env.PORT ?? 4000), process.env.HOST);
