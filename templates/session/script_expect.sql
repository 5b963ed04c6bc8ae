IF ({{ query }}) <> {{ expected }} THEN
    RAISE EXCEPTION '%', {{ message }};
END IF
