package engine

import (
	"archive/zip"
	"compress/flate"
	"image/png"
	"io"
	"strings"
	"time"
)

// zipEpoch is every member's time, so that equal outputs make equal archives.
var zipEpoch = time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC)

// writeArchive writes each finished trial's config, printed output and extra file, and then the plot.
func (o *outputs) writeArchive(w io.Writer) error {
	archive := zip.NewWriter(w)
	compressor, _ := flate.NewWriter(nil, flate.BestSpeed) // fails only on a bad level
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) {
		compressor.Reset(w)
		return compressor, nil
	})
	if _, err := addMember(archive, configFolder+"/"); err != nil {
		return err
	}
	if err := o.each(func(rec record) error { return o.addTrial(archive, rec) }); err != nil {
		return err
	}
	if o.manifest.Scatter {
		if err := o.addScatter(archive); err != nil {
			return err
		}
	}
	return archive.Close()
}

func addMember(archive *zip.Writer, name string) (io.Writer, error) {
	// Some systems take a backslash for a separator, and a trial chose the name.
	name = strings.ReplaceAll(name, `\`, "_")
	return archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: zipEpoch})
}

func (o *outputs) addTrial(archive *zip.Writer, rec record) error {
	w, err := addMember(archive, configName(o.manifest, rec.Trial))
	if err != nil {
		return err
	}
	if _, err := w.Write(trialOf(o.manifest, rec).Config()); err != nil {
		return err
	}
	for _, m := range rec.Members {
		if w, err = addMember(archive, m.Name); err != nil {
			return err
		}
		if err := o.copyMember(w, m); err != nil {
			return err
		}
	}
	return nil
}

func (o *outputs) copyMember(w io.Writer, m member) error {
	for _, offset := range m.Chunks {
		chunk, err := o.spool.frame(kindChunk, offset)
		if err == nil {
			_, err = w.Write(chunk)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (o *outputs) addScatter(archive *zip.Writer) error {
	plot, err := o.scatter()
	if err != nil || plot.problem != "" {
		return err
	}
	w, err := addMember(archive, "scatter"+o.row.ID+".png")
	if err != nil {
		return err
	}
	return png.Encode(w, plot.draw())
}
