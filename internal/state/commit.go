package state

import (
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
)

// ErrDamaged is what Commit returns while Damage is not nil.
var ErrDamaged = errors.New("the state failed its integrity check")

// Change is one row to write or delete. Table.Put and Table.Delete make them.
type Change struct {
	key   key
	json  []byte // nil deletes
	err   error
	apply func()
}

// Commit makes the changes durable together, with one sync, and only then
// shows them to readers. After an error readers see none of them.
func (db *DB) Commit(changes ...Change) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.damage != nil {
		return ErrDamaged
	}
	if len(changes) == 0 {
		return nil
	}
	return db.commit(changes)
}

// Repair accepts a damaged database as it stands, less its forged rows and
// together with changes that revoke whatever tampering could have granted.
func (db *DB) Repair(changes ...Change) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	drop := []Change{{key: distrustKey, apply: func() {}}}
	for _, k := range db.forged {
		if _, genuine := db.macs[k]; !genuine {
			drop = append(drop, Change{key: k, apply: func() {}})
		}
	}
	if err := db.commit(append(drop, changes...)); err != nil {
		return err
	}
	db.forged, db.damage = nil, nil
	return nil
}

func (db *DB) commit(changes []Change) error {
	tx, err := db.sql.Begin()
	if err != nil {
		return fmt.Errorf("saving the state: %w", err)
	}
	defer func() { _ = tx.Rollback() }()
	sum, macs, err := db.write(tx, changes)
	if err == nil {
		err = tx.Commit()
	}
	if err != nil {
		return fmt.Errorf("saving the state: %w", err)
	}
	db.sum = sum
	db.generation.Add(1)
	maps.Copy(db.macs, macs)
	for _, c := range changes {
		if macs[c.key] == (digest{}) {
			delete(db.macs, c.key)
		}
		c.apply()
	}
	return nil
}

// write stores the changes and the summary. It returns the new sum, and the
// MAC of each changed row, zero for a deleted one.
func (db *DB) write(tx *sql.Tx, changes []Change) (digest, map[key]digest, error) {
	put := tx.Stmt(db.put)
	sum, macs := db.sum, make(map[key]digest, len(changes))
	for _, c := range changes {
		if c.err != nil {
			return sum, nil, c.err
		}
		old, again := macs[c.key]
		if !again {
			old = db.macs[c.key]
		}
		var mac digest
		var err error
		if c.json == nil {
			_, err = tx.Stmt(db.remove).Exec(c.key.table, c.key.id)
		} else {
			sealed := db.box.Seal(c.key.String(), c.json)
			mac = db.mac(sealed)
			_, err = put.Exec(c.key.table, c.key.id, sealed)
		}
		if err != nil {
			return sum, nil, err
		}
		sum.toggle(old)
		sum.toggle(mac)
		macs[c.key] = mac
	}
	summary := append(binary.BigEndian.AppendUint64(nil, db.Generation()+1), sum[:]...)
	_, err := put.Exec(summaryKey.table, summaryKey.id, db.box.Seal(summaryKey.String(), summary))
	return sum, macs, err
}
