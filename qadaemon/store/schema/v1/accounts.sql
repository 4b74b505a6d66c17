CREATE TABLE accounts (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    role TEXT NOT NULL,
    password_hash TEXT NOT NULL -- Argon2, in the PHC format that names its own parameters
) STRICT;

CREATE TABLE api_tokens (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    sha256 TEXT NOT NULL UNIQUE
) STRICT;
