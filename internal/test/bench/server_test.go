package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"glados-agent/internal/glados"
	"glados-agent/internal/server/mongostore"
	"glados-agent/internal/test/servertest"
	"glados-agent/internal/test/stocktest"
	"glados-agent/keys"
	"glados-agent/keys/trust"
)

// deployment is the built server before a real mongod that holds one experiment.
type deployment struct {
	*servertest.Deployment
	replica *servertest.Replica
	client  *glados.Client
	id      string
}

func deploy(b *testing.B) deployment {
	defer func() {
		if b.Skipped() {
			noteSkip(b, "no mongod")
		}
	}()
	d := deployment{Deployment: servertest.New(b)}
	d.replica = d.StartBinary()
	d.client = d.replica.Client(d.Alice.Token)
	file, err := d.client.Upload(b.Context(), "main.py", section("pass"))
	must(b, err)
	d.id, err = d.client.Submit(b.Context(), file.ID, addNumsManifest(b).Marshal())
	must(b, err)
	return d
}

func BenchmarkServerArchive(b *testing.B) {
	const size = 200_000_000
	d := deploy(b)
	must(b, d.Backend.StoreOutput(b.Context(), d.id, glados.Archive, stocktest.Output{Open: func() io.Reader { return randomBytes(size) }}))
	server := process{b, d.replica.Process.Pid}
	before := server.residentMiB()
	for range 3 {
		body, _, err := d.client.Download(b.Context(), d.id, glados.Archive)
		must(b, err)
		if n, err := io.Copy(io.Discard, body); n != size {
			b.Fatalf("downloaded %d bytes: %v", n, err)
		}
		must(b, body.Close())
	}
	reportLimit("Server's growth for a 200 MB archive", mib(server.peakMiB()-before), mib(64))
}

// BenchmarkServerStatus gives each client its own TLS connection. The bare side
// makes the query's three reads, and writes no audit record. Any error fails it.
func BenchmarkServerStatus(b *testing.B) {
	const clients, callsEach = 200, 10
	d := deploy(b)
	round := func(newCall func() func() error) sample {
		calls := make([]func() error, clients)
		for i := range calls {
			calls[i] = newCall()
		}
		all := timed(func() {
			var group errgroup.Group
			for _, call := range calls {
				group.Go(func() (err error) {
					for range callsEach {
						err = errors.Join(err, call())
					}
					return err
				})
			}
			must(b, group.Wait())
		})
		all() // to open the connections
		return func() time.Duration {
			defer time.Sleep(200 * time.Millisecond) // the last records would slow the other side
			return all() / (clients * callsEach)
		}
	}
	bare := d.bareStatus(b)
	compare("Server's status query, 200 clients", 9, round(func() func() error { return d.status(b) }),
		round(func() func() error { return bare }), "bare database", atMost(2))
}

func (d deployment) status(b *testing.B) func() error {
	transport, err := trust.Transport(d.CA)
	must(b, err)
	web, body := &http.Client{Transport: transport}, fmt.Sprintf(`{"token":%q,"eid":%q}`, d.Alice.Token, d.id)
	return func() error {
		response, err := web.Post(d.replica.URL+glados.RouteStatus, "application/json", strings.NewReader(body))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return errors.New(response.Status)
		}
		_, err = io.Copy(io.Discard, response.Body)
		return err
	}
}

func (d deployment) bareStatus(b *testing.B) func() error {
	db, err := mongostore.Connect(keys.NewSecret(d.MongoURI))
	must(b, err)
	b.Cleanup(func() { mongostore.Disconnect(db) })
	byID := func(hex string) bson.M {
		id, err := bson.ObjectIDFromHex(hex)
		must(b, err)
		return bson.M{"_id": id}
	}
	reads := map[string]bson.M{
		"accounts": {"provider": "github", "providerAccountId": d.Alice.GitHubID}, "users": byID(d.Alice.ID), "experiments": byID(d.id),
	}
	return func() (err error) {
		for collection, filter := range reads {
			err = errors.Join(err, db.Collection(collection).FindOne(context.Background(), filter).Err())
		}
		return err
	}
}
