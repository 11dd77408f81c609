// Package state keeps the home's records in SQLite and its large content in
// sealed files. Nothing read from disk reaches a caller unless it is authentic.
//
// Each row is JSON, sealed under its table and id. A sealed summary row holds
// the XOR of a keyed MAC of every row, so that deleting a row or putting back
// an older one shows too. Rows are checked once, at Open, and read from memory
// from then on.
package state

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"sync"
	"sync/atomic"

	_ "modernc.org/sqlite" // the driver

	"glados-agent/keys"
)

// formatVersion is stored as SQLite's user_version.
const formatVersion = 1

// key names a row.
type key struct{ table, id string }

func (k key) String() string { return k.table + "\x00" + k.id }

// summaryKey's row holds the generation (8 bytes, big-endian), then the digest.
var summaryKey = key{"summary", ""}

// distrustKey's row, if there is one, holds the reason given to Distrust.
var distrustKey = key{"distrust", ""}

type digest [sha256.Size]byte

func (d *digest) toggle(row digest) { subtle.XORBytes(d[:], d[:], row[:]) }

// DB is an open state database.
type DB struct {
	sql         *sql.DB
	put, remove *sql.Stmt
	box         keys.Box
	macKey      []byte
	generation  atomic.Uint64

	mu        sync.Mutex // serialises commits, and guards what follows
	macs      map[key]digest
	sum       digest
	unclaimed map[string][]*storedRow // rows that no Table has decoded yet
	forged    []key
	damage    error
}

// Open reads and checks the database at path, creating it if need be.
// Tampering does not fail it: see Damage.
func Open(path string, vault *keys.Vault) (*DB, error) {
	// SQLite would create the file readable by all.
	f, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	_ = f.Close()
	// The driver runs these in an order of its own, on each connection. WAL is set in prepare.
	dsn := url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=locking_mode(exclusive)" +
		"&_pragma=synchronous(full)&_pragma=fullfsync(on)&_pragma=trusted_schema(off)"}
	conn, err := sql.Open("sqlite", dsn.String())
	if err != nil {
		return nil, err
	}
	conn.SetMaxOpenConns(1)
	db := &DB{
		sql: conn, box: vault.Box("state rows v1"), macKey: vault.Key("state summary v1"),
		unclaimed: map[string][]*storedRow{},
	}
	if err = db.prepare(); err == nil {
		err = db.load()
	}
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	return db, nil
}

func (db *DB) prepare() (err error) {
	var version int
	if err := db.sql.QueryRow("PRAGMA user_version").Scan(&version); err != nil {
		return err
	}
	if version > formatVersion {
		return fmt.Errorf("its format is version %d, newer than this release knows; upgrade glados-agent", version)
	}
	// Only after exclusive locking does WAL do without a shared memory file, which a network file system cannot keep in step.
	if _, err := db.sql.Exec("PRAGMA journal_mode = wal"); err != nil {
		return err
	}
	if version == 0 {
		if _, err := db.sql.Exec(fmt.Sprintf(`BEGIN;
			CREATE TABLE IF NOT EXISTS rows (tbl TEXT NOT NULL, id TEXT NOT NULL, sealed BLOB NOT NULL, UNIQUE (tbl, id));
			PRAGMA user_version = %d; COMMIT`, formatVersion)); err != nil {
			return err
		}
	}
	// An upsert keeps the rowid, which is the order of first insertion.
	db.put, err = db.sql.Prepare("INSERT INTO rows VALUES (?, ?, ?) ON CONFLICT (tbl, id) DO UPDATE SET sealed = excluded.sealed")
	if err == nil {
		db.remove, err = db.sql.Prepare("DELETE FROM rows WHERE tbl = ? AND id = ?")
	}
	return err
}

// mac identifies one version of one row. The sealed bytes are already bound to the row's key.
func (db *DB) mac(sealed []byte) digest {
	h := hmac.New(sha256.New, db.macKey)
	h.Write(sealed)
	return digest(h.Sum(nil))
}

// Generation counts the commits so far. Recorded elsewhere, it shows when the
// whole database was replaced with an older copy.
func (db *DB) Generation() uint64 { return db.generation.Load() }

// Expect marks the database damaged if it is older than a generation seen before.
func (db *DB) Expect(generation uint64) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.Generation() < generation {
		db.damage = errors.New("the state is older than the audit log says: it was removed or replaced with an older copy")
		db.generation.Store(generation)
	}
}

// Distrust marks the database damaged for a reason found outside it, and stores that reason.
func (db *DB) Distrust(reason error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.damage == nil {
		db.damage = errors.Join(reason, db.commit([]Change{{key: distrustKey, json: []byte(reason.Error()), apply: func() {}}}))
	}
}

// Damage says how the database was tampered with, or is nil. Rows that are
// authentic are still served, but they may be stale or incomplete, and Commit
// refuses until Repair, so that the evidence outlasts a restart.
func (db *DB) Damage() error {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.damage
}

// Close releases the database.
func (db *DB) Close() error { return db.sql.Close() }
