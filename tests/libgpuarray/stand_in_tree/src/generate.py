import json
from pathlib import Path

from mako.template import Template

greeting = json.dumps(Path("greeting.txt").read_text())
function = (
    '__attribute__((visibility("default"))) const char *stand_in_greeting(void) { return ${greeting}; }'
)
source = Template(function).render(greeting=greeting)
Path("generated.c").write_text(source)
