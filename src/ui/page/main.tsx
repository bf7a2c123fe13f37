import { render } from 'preact';
import { App } from './app.js';
import { Connection } from './connection.js';
import { hasSecretInLink, takeSecretFromLink } from './secrets.js';

takeSecretFromLink();
// The printed link may be pasted into a tab that is open, which by itself loads nothing.
addEventListener('hashchange', () => hasSecretInLink() && location.reload());
render(<App connection={new Connection()} />, document.body);
