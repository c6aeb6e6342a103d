// The store's SQLite driver. It is an entry of its own for two reasons. A bundler has to leave it out, because it loads
// a binary from its folder. And a program that opens the store's file must do so with this copy of SQLite: two copies
// in one process can't see each other's locks.

export * from "@photostructure/sqlite";
