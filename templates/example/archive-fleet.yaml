# Runs a game build straight from a .tar.gz, with no image of its own. Each server downloads the archive, checks it,
# and unpacks it. Set what is marked "yours", then: kube-up apply -f archive-fleet.yaml
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: from-archive
spec:
  replicas: 2
  template:
    spec:
      ports:
        - name: default
          containerPort: 7654 # yours: the UDP port that the game listens on
      template:
        spec:
          securityContext:
            runAsUser: 1000
            runAsNonRoot: true
          initContainers:
            - name: download
              image: docker.io/library/node:24.11.1-bookworm-slim
              env:
                - name: ARCHIVE_URL
                  value: https://example.com/game.tar.gz # yours
                - name: ARCHIVE_SHA256
                  value: '0000000000000000000000000000000000000000000000000000000000000000' # yours: from sha256sum
              workingDir: /game
              volumeMounts:
                - name: game
                  mountPath: /game
              terminationMessagePolicy: FallbackToLogsOnError
              command:
                - node
                - --input-type=module
                - --eval
                - |
                  import { execFileSync } from 'node:child_process';
                  import { createHash } from 'node:crypto';
                  import { createReadStream } from 'node:fs';
                  import { mkdir, rm, writeFile } from 'node:fs/promises';

                  const file = '.download.tar.gz';
                  try {
                    const reply = await fetch(process.env.ARCHIVE_URL);
                    if (!reply.ok) throw new Error(`the server answered ${reply.status}`);
                    await writeFile(file, reply.body);
                    const hash = createHash('sha256');
                    for await (const part of createReadStream(file)) hash.update(part);
                    const [found, wanted] = [hash.digest('hex'), process.env.ARCHIVE_SHA256.trim().toLowerCase()];
                    if (found !== wanted) throw new Error(`its SHA-256 is ${found}, not ${wanted}`);
                    // The volume's own folder is root's, so tar must unpack into one that it may change.
                    await mkdir('build', { recursive: true });
                    execFileSync('tar', ['-xzf', file, '-C', 'build']);
                    await rm(file);
                  } catch (error) {
                    console.error(`Cannot use the archive: ${error.cause?.message ?? error.message}`);
                    process.exit(1);
                  }
          containers:
            - name: game
              # Debian 12 with glibc and libstdc++, which is what most Linux server builds need.
              image: docker.io/library/node:24.11.1-bookworm-slim
              workingDir: /game/build
              command: [./start] # yours: a program in the archive
              volumeMounts:
                - name: game
                  mountPath: /game
          volumes:
            - name: game
              emptyDir: {}
