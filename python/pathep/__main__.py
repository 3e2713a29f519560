import sys

from pathep.commands import main

sys.exit(main())
