// Node cannot enter a network namespace, but a socket stays in the one where it was made. So a child makes the sockets.
// Each of these commands takes pairs of a name and a port, and sends a listening socket with each name over Node's IPC.
import { existsSync } from 'node:fs';

const IN_NODE = `
const listen = (port) => new Promise((resolve, reject) => {
  const server = require('node:net').createServer((socket) => socket.destroy()).on('error', reject);
  server.listen(port, '127.0.0.1', () => resolve(server));
});
(async (words) => {
  const servers = new Map();
  while (words.length > 0) servers.set(words.shift(), await listen(Number(words.shift())));
  for (const [name, server] of servers) await new Promise((resolve) => process.send(name, server, resolve));
  process.exit(0);
})(process.argv.slice(1)).catch((error) => {
  console.error(error.message);
  process.exit(1);
});`;

// Perl has no sendmsg, so the structures are packed as 64-bit Linux has them. The message is what process.send writes.
const IN_PERL = String.raw`
my ($AF_INET, $SOCK_STREAM, $SOL_SOCKET, $SO_REUSEADDR, $SCM_RIGHTS, $BACKLOG) = (2, 1, 1, 2, 1, 511);
my ($SYS_sendmsg, @words) = @ARGV;
my @listeners;
while (my ($name, $port) = splice @words, 0, 2) {
  my $socket;
  socket($socket, $AF_INET, $SOCK_STREAM, 0)
    && setsockopt($socket, $SOL_SOCKET, $SO_REUSEADDR, 1)
    && bind($socket, pack 'S n C4 x8', $AF_INET, $port, 127, 0, 0, 1)
    && listen($socket, $BACKLOG) or die "$!: 127.0.0.1:$port\n";
  push @listeners, [$name, $socket];
}
open my $channel, '+<&=', $ENV{NODE_CHANNEL_FD} or die "$!\n";
for (@listeners) {
  my ($name, $socket) = @$_;
  my $message = qq({"cmd":"NODE_HANDLE","type":"net.Server","msg":"$name"}\n);
  my $iovec = pack 'P Q', $message, length $message;
  my $cmsghdr = pack 'Q i i i x4', 20, $SOL_SOCKET, $SCM_RIGHTS, fileno $socket;
  my $msghdr = pack 'x16 P Q P Q x8', $iovec, 1, $cmsghdr, length $cmsghdr;
  syscall(0 + $SYS_sendmsg, fileno $channel, $msghdr, 0) > 0 or die "$!\n";
  my $acknowledgement = <$channel>;
}`;

const PERL = '/usr/bin/perl';
const SYS_SENDMSG: Partial<Record<string, string>> = { x64: '46', arm64: '211' };
const sendmsg = SYS_SENDMSG[process.arch];

export const NODE_HELPER = [process.execPath, '-e', IN_NODE];

/** Node's start would be a tenth of all that a game's start costs its machine. Every Debian image has Perl, but `nodeImage` may not. */
export const QUICKEST_HELPER = sendmsg && existsSync(PERL) ? [PERL, '-e', IN_PERL, sendmsg] : NODE_HELPER;
