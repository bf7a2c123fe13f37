"""Serves moto on a free loopback port, and prints its address."""

import functools
import gc
import logging

# Loading EC2's catalogues makes millions of objects and no garbage.
gc.set_threshold(100_000)

from moto.core import responses
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

app = DomainDispatcherApplication(create_backend_app)

# moto works these out again for each call, which is half of its work. They depend only on its own code.
app.get_backend_for_host = functools.cache(app.get_backend_for_host)
responses.method_names_from_class = functools.cache(responses.method_names_from_class)

logging.getLogger("werkzeug").setLevel(logging.WARNING)
server = make_server("127.0.0.1", 0, app, threaded=True)
print(f"Serving at http://127.0.0.1:{server.port}", flush=True)
server.serve_forever()
