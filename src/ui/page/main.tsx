import { render } from 'preact';
import { App } from './app.js';
import { Connection } from './connection.js';
import { takeSecretFromLink } from './secrets.js';

takeSecretFromLink();
// The printed link may be pasted into a tab that is open, which loads nothing.
addEventListener('hashchange', takeSecretFromLink);
render(<App connection={new Connection()} />, document.body);
