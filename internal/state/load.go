package state

import (
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
)

// batchSize is how many rows are worth a goroutine.
const batchSize = 256

// storedRow is a row as it was found on disk.
type storedRow struct {
	key
	sealed []byte // until it is opened
	json   []byte
	mac    digest
	err    error
}

// load checks every row against its seal, and all of them against the summary.
func (db *DB) load() error {
	stored, err := db.readRows()
	if err != nil {
		return err
	}
	db.macs = make(map[key]digest, len(stored))
	var want digest
	for _, r := range stored {
		_, repeated := db.macs[r.key]
		switch {
		case r.err != nil || repeated:
			db.forged = append(db.forged, r.key)
		case r.key == summaryKey:
			db.generation.Store(binary.BigEndian.Uint64(r.json))
			want = digest(r.json[8:])
		default:
			db.macs[r.key] = r.mac
			db.sum.toggle(r.mac)
			db.unclaimed[r.table] = append(db.unclaimed[r.table], r)
		}
	}
	switch distrusted := db.unclaimed[distrustKey.table]; {
	case distrusted != nil:
		db.damage = errors.New(string(distrusted[0].json))
	case len(db.forged) > 0:
		db.damage = fmt.Errorf("%d of the state's rows failed their MAC", len(db.forged))
	case db.sum != want:
		db.damage = errors.New("rows of the state were removed, added or replaced with older ones")
	}
	return nil
}

// readRows returns the rows in the order of their first Put. Each batch is opened while the next is read.
func (db *DB) readRows() (all []*storedRow, err error) {
	rows, err := db.sql.Query("SELECT tbl, id, sealed FROM rows ORDER BY rowid")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var opening sync.WaitGroup
	defer opening.Wait()
	for {
		batch, err := readBatch(rows)
		if len(batch) == 0 || err != nil {
			return all, err
		}
		all = append(all, batch...)
		opening.Go(func() {
			for _, r := range batch {
				r.json, r.err = db.box.Open(r.String(), r.sealed)
				r.mac, r.sealed = db.mac(r.sealed), nil
			}
		})
	}
}

func readBatch(rows *sql.Rows) (batch []*storedRow, err error) {
	for len(batch) < batchSize && rows.Next() {
		r := new(storedRow)
		if err := rows.Scan(&r.table, &r.id, &r.sealed); err != nil {
			return nil, err
		}
		batch = append(batch, r)
	}
	return batch, rows.Err()
}
