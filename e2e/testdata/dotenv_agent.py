"""A test agent whose .env says where the provider is.

With --override, that file outranks the environment.
"""

import sys

from dotenv import load_dotenv
from openai import OpenAI

load_dotenv(".env", override="--override" in sys.argv)
completion = OpenAI(max_retries=0).chat.completions.create(
    model="scripted", messages=[{"role": "user", "content": "Is the shop open?"}]
)
print(completion.choices[0].message.content)
