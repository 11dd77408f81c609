package server_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"

	"glados-agent/internal/glados"
	"glados-agent/internal/glados/stocktest"
	"glados-agent/internal/mongostore"
	"glados-agent/internal/server/servertest"
	"glados-agent/keys"
)

// BenchmarkTargetServerArchive streams 200 MB out of the built server. The target is under 64 MiB of growth.
func BenchmarkTargetServerArchive(b *testing.B) {
	const size = 200_000_000
	d := servertest.New(b)
	r := d.StartBinary()
	c := r.Client(d.Alice.Token)
	id, _ := submit(b, c)
	noise := func() io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }
	want(b, "storing", d.Backend.StoreOutput(b.Context(), id, glados.Archive, stocktest.Output{Open: noise}), nil)
	bucket := d.Mongo.DB.GridFSBucket(options.GridFSBucket().SetName("zipsBucket"))
	before := memoryMiB(b, r.Process, "VmRSS")
	var bare, served time.Duration
	for b.Loop() {
		bare += timed(func() { must(bucket.DownloadToStreamByName(b.Context(), "results"+id+".zip", io.Discard)) })
		served += timed(func() {
			body, _, err := c.Download(b.Context(), id, glados.Archive)
			want(b, "download", err, nil)
			defer body.Close()
			if n := must(io.Copy(io.Discard, body)); n != size {
				b.Fatalf("got %d bytes", n)
			}
		})
	}
	b.ReportMetric(memoryMiB(b, r.Process, "VmHWM")-before, "MiB-growth")
	b.ReportMetric(float64(size*b.N)/1e6/served.Seconds(), "MB/s")
	b.ReportMetric(served.Seconds()/bare.Seconds(), "x-bare-gridfs")
}

func memoryMiB(b *testing.B, p *os.Process, field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid))
	if err != nil {
		b.Skip("memory is read from /proc:", err)
	}
	return must(strconv.ParseFloat(string(regexp.MustCompile(field + `:\s+(\d+)`).FindSubmatch(status)[1]), 64)) / 1024
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

// BenchmarkTargetServerStatus has 200 clients, each with its own TLS connection, ask
// the built server for a status. The target is twice the bare cost of the three
// reads (account, user, experiment); the bare side writes no audit record.
func BenchmarkTargetServerStatus(b *testing.B) {
	const clients, callsEach = 200, 5
	d := servertest.New(b)
	r := d.StartBinary()
	id, _ := submit(b, r.Client(d.Alice.Token))
	db := must(mongostore.Connect(keys.NewSecret(d.MongoURI)))
	defer mongostore.Disconnect(db)
	reads := map[string]bson.M{
		"accounts":    {"provider": "github", "providerAccountId": d.Alice.GitHubID},
		"users":       {"_id": must(bson.ObjectIDFromHex(d.Alice.ID))},
		"experiments": {"_id": must(bson.ObjectIDFromHex(id))},
	}
	bareCall := func(int) (err error) {
		for collection, filter := range reads {
			err = errors.Join(err, db.Collection(collection).FindOne(context.Background(), filter).Err())
		}
		return err
	}
	webs := make([]web, clients)
	for i := range webs {
		webs[i] = newWeb(d, r)
	}
	servedCall := func(client int) error {
		if a := webs[client].json(glados.RouteStatus, `{"token":%q,"eid":%q}`, d.Alice.Token, id); a.status != http.StatusOK {
			return fmt.Errorf("%+v", a)
		}
		return nil
	}
	round := func(call func(client int) error) time.Duration {
		return timed(func() {
			var all errgroup.Group
			for client := range clients {
				all.Go(func() (err error) {
					for range callsEach {
						err = errors.Join(err, call(client))
					}
					return err
				})
			}
			want(b, "a call", all.Wait(), nil)
		})
	}
	for range 2 { // to open the connections
		round(bareCall)
		round(servedCall)
	}
	var bare, served time.Duration
	for b.Loop() {
		bare += round(bareCall)
		served += round(servedCall)
		time.Sleep(200 * time.Millisecond) // for the last records, which would else slow the bare side
	}
	b.ReportMetric(served.Seconds()/bare.Seconds(), "x-bare-db")
	b.ReportMetric(float64(clients*callsEach*b.N)/served.Seconds(), "queries/s")
}
