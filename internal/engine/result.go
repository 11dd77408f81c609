package engine

import (
	"context"
	"os"

	"glados-agent/internal/engine/metrics"
)

// readResultFile returns a trial's result. An error is worded to follow the file's name.
func readResultFile(ctx context.Context, folder *os.Root, name string, line int) (header, row []string, err error) {
	f, err := openOrdinary(folder, name)
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	defer context.AfterFunc(ctx, func() { _ = f.Close() })() // the last row can be gigabytes away
	result, err := metrics.Read(f, line)
	return result.Names, result.Values, err
}
