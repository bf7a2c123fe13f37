name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
          cache: npm
      - run: .ci/run

  # The recipe of docs/ci.md.
  localstack:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    services:
      localstack:
        # The last release that needs no account.
        image: localstack/localstack:4.14.0
        ports: ['4566:4566']
        env:
          SERVICES: ec2,ssm,sts
          DISABLE_EVENTS: '1'
    env:
      AWS_ENDPOINT_URL: http://localhost:4566
      AWS_REGION: us-east-1
      AWS_ACCESS_KEY_ID: test
      AWS_SECRET_ACCESS_KEY: test
      KUBE_UP_NAME: ci-${{ github.run_id }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
          cache: npm
      - run: npm ci
      - run: node dist/cli.js up --yes
      - run: node dist/cli.js grow --to 4 --yes
      - run: node dist/cli.js shrink --to 1 --yes
      - run: node dist/cli.js status
      - if: always()
        run: node dist/cli.js down --yes --force
