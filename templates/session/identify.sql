SELECT {% include "session/identity.sql" %}
