import sys

from bisect_env.cli import main

sys.exit(main())
