import { Option } from 'commander';
import { shellWord } from '../protocol/instructions.js';

/** Each option with the variable that it stands for. All but the last are as in the `temporal` command. */
const VARIABLES = {
  '--address <host:port>': 'TEMPORAL_ADDRESS',
  '--namespace <name>': 'TEMPORAL_NAMESPACE',
  '--task-queue <name>': 'TEMPORAL_TASK_QUEUE',
  '--profile <name>': 'TEMPORAL_PROFILE',
  '--config-file <path>': 'TEMPORAL_CONFIG_FILE',
  '--api-key <key>': 'TEMPORAL_API_KEY',
  '--tls': 'TEMPORAL_TLS',
  '--tls-cert-path <path>': 'TEMPORAL_TLS_CLIENT_CERT_PATH',
  '--tls-key-path <path>': 'TEMPORAL_TLS_CLIENT_KEY_PATH',
  '--tls-ca-path <path>': 'TEMPORAL_TLS_SERVER_CA_CERT_PATH',
  '--tls-server-name <name>': 'TEMPORAL_TLS_SERVER_NAME',
  '--codec-endpoint <url>': 'TEMPORAL_CODEC_ENDPOINT',
  '--codec-auth <header>': 'TEMPORAL_CODEC_AUTH',
  '--data-converter <module>': 'BACKSTITCH_DATA_CONVERTER',
};

const SECRET = ['--api-key', '--codec-auth'];

export const connectionOptions = Object.entries(VARIABLES).map(([flags, variable]) =>
  new Option(flags, `or set ${variable}`).helpGroup('Connecting:'),
);

const givenIn = (values: object) =>
  connectionOptions.flatMap((option) => {
    const value = (values as Record<string, string | true | undefined>)[option.attributeName()];
    return value ? [{ option, value }] : [];
  });

/** So that they take their place among Temporal's settings, above those of a file. */
export function setVariables(values: object): void {
  for (const { option, value } of givenIn(values))
    process.env[VARIABLES[option.flags as keyof typeof VARIABLES]] = `${value}`;
}

/** The options that were given, for the commands that are printed. */
export const flagsOf = (values: object): string =>
  givenIn(values)
    .filter(({ option }) => option.long !== '--task-queue')
    .map(({ option: { long = '' }, value }) =>
      value === true ? long : `${long} ${SECRET.includes(long) ? "'…'" : shellWord(value)}`,
    )
    .join(' ');
