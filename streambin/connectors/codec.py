"""Where pickles of messages look for their envelope."""

from streambin.formats.codec import Envelope as Envelope
