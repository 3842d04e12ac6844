# Debian, since Temporal's worker needs glibc.
FROM node:22.20.0-bookworm-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig*.json ./
COPY scripts scripts
COPY src src
COPY examples examples
RUN npm run build
USER node
CMD ["node", "--import", "tsx", "examples/travel/worker.ts"]
