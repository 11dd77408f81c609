// Package mongotest gives tests a real mongod: a one-member replica set with authentication on.
package mongotest

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"glados-agent/internal/server/mongostore"
	"glados-agent/internal/test/testkit"
)

// Password is every database user's.
const Password = "mongo-password-5c1e7a"

// supervisor runs mongod until a line comes. The end of its input means that
// the test process has gone, however it went, and the data goes too.
const supervisor = `dir=$1; shift; "$@" & read -r line || gone=1; kill -9 $!; wait; [ -z "$gone" ] || rm -rf "$dir"`

// process is the mongod that a package's tests share.
type process struct {
	program, dir, addr string
	cmd                *exec.Cmd // nil while stopped
	input              io.Writer
	root               *mongo.Client
}

var (
	turn   sync.Mutex
	shared *process
)

// Server is one test's turn at the mongod.
type Server struct {
	// DB is GLADOS's database, as an administrator.
	DB *mongo.Database

	*process
	tb     testing.TB
	locked bool
}

// Take waits for the package's mongod, and holds it until the test ends.
// GLADOS's database is empty, and has no users or roles.
func Take(tb testing.TB) *Server {
	program := requireProgram(tb)
	turn.Lock()
	tb.Cleanup(turn.Unlock)
	s := &Server{tb: tb, process: shared}
	if shared == nil {
		s.create(program)
		shared = s.process
	}
	s.DB = s.root.Database(mongostore.Database)
	tb.Cleanup(s.Unlock)
	s.Start()
	for _, command := range []string{"dropDatabase", "dropAllUsersFromDatabase", "dropAllRolesFromDatabase"} {
		s.Run(command, 1)
	}
	return s
}

func (s *Server) prepare(program string) {
	// Not the test's own folder, which would go before the package's other tests.
	dir, err := os.MkdirTemp("", "mongotest")
	s.must(err)
	s.must(os.WriteFile(filepath.Join(dir, "key"), []byte("replicasetkey"), 0o600))
	s.process = &process{program: program, dir: dir, addr: s.freeAddr()}
}

func (s *Server) freeAddr() string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	s.must(free.Close())
	return free.Addr().String()
}

func (s *Server) create(program string) {
	s.prepare(program)
	first := s.connect("mongodb://" + s.addr + "/?directConnection=true")
	defer mongostore.Disconnect(first.Database("admin"))
	s.spawn()
	s.retry(first, "replSetInitiate", bson.M{"_id": "rs0", "members": []bson.M{{"_id": 0, "host": s.addr}}})
	s.retry(first, "createUser", "root", bson.E{Key: "pwd", Value: Password}, bson.E{Key: "roles", Value: []string{"root"}})
	s.root = s.connect(s.AdminURI())
}

func (s *Server) spawn() {
	host, port, _ := net.SplitHostPort(s.addr)
	s.cmd = exec.Command("sh", "-c", supervisor, "sh", s.dir, s.program, "--dbpath", s.dir, "--logpath", filepath.Join(s.dir, "log"),
		"--bind_ip", host, "--port", port, "--nounixsocket", "--replSet", "rs0", "--auth", "--keyFile", filepath.Join(s.dir, "key"),
		"--wiredTigerCacheSizeGB", "0.5", "--oplogSize", "64", "--setParameter", "diagnosticDataCollectionEnabled=false")
	// Linux shares the processor among sessions first, so in its own mongod keeps to the server's deadlines on a busy machine.
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	var err error
	s.input, err = s.cmd.StdinPipe()
	s.must(err)
	s.must(s.cmd.Start())
}

func (s *Server) connect(uri string) *mongo.Client {
	client, err := mongo.Connect(options.Client().ApplyURI(uri).SetTimeout(testkit.Patience))
	s.must(err)
	return client
}

// retry runs a command on the admin database until mongod is ready for it.
func (s *Server) retry(client *mongo.Client, name string, value any, more ...bson.E) {
	for deadline := time.Now().Add(testkit.Patience); ; time.Sleep(50 * time.Millisecond) {
		err := client.Database("admin").RunCommand(context.Background(), append(bson.D{{Key: name, Value: value}}, more...)).Err()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
			s.tb.Fatalf("mongod never took %s: %v\n%s", name, err, log[max(0, len(log)-4000):])
		}
	}
}

func (s *Server) must(err error) {
	s.tb.Helper()
	if err != nil {
		s.tb.Fatal(err)
	}
}

func (s *Server) uri(user, source string) string {
	return fmt.Sprintf("mongodb://%s:%s@%s/?replicaSet=rs0&authSource=%s", user, Password, s.addr, source)
}

// AdminURI is the address with an administrator's login.
func (s *Server) AdminURI() string { return s.uri("root", "admin") }

// AddUser creates a database user with these roles of GLADOS's database, and returns its address.
func (s *Server) AddUser(name string, roles ...string) (uri string) {
	s.Run("createUser", name, bson.E{Key: "pwd", Value: Password}, bson.E{Key: "roles", Value: roles})
	return s.uri(name, mongostore.Database)
}

// Run runs a command on GLADOS's database that has to succeed.
func (s *Server) Run(name string, value any, more ...bson.E) {
	s.tb.Helper()
	s.must(s.DB.RunCommand(context.Background(), append(bson.D{{Key: name, Value: value}}, more...)).Err())
}

// Stop kills mongod.
func (s *Server) Stop() {
	_, err := fmt.Fprintln(s.input)
	s.must(err)
	s.must(s.cmd.Wait())
	s.cmd, s.locked = nil, false
}

// Start returns once a stopped mongod is its set's primary again.
func (s *Server) Start() {
	if s.cmd == nil {
		s.spawn()
	}
	s.retry(s.root, "listDatabases", 1)
}

// Lock has mongod hold every write, while it answers pings and reads.
func (s *Server) Lock() {
	s.retry(s.root, "fsync", 1, bson.E{Key: "lock", Value: true})
	s.locked = true
}

// Unlock undoes Lock.
func (s *Server) Unlock() {
	if s.locked {
		s.retry(s.root, "fsyncUnlock", 1)
		s.locked = false
	}
}

// LoseDataMember makes the set a primary, an arbiter and a secondary that is down, until restore is called or the test ends.
func (s *Server) LoseDataMember() (restore func()) {
	arbiter := &Server{tb: s.tb}
	arbiter.prepare(s.program)
	arbiter.spawn()
	direct := s.connect("mongodb://" + arbiter.addr + "/?directConnection=true")
	s.retry(direct, "hello", 1)
	mongostore.Disconnect(direct.Database("admin"))
	s.retry(s.root, "setDefaultRWConcern", 1, bson.E{Key: "defaultWriteConcern", Value: bson.M{"w": "majority"}}) // or no arbiter may be added
	reconfigure := func(others ...bson.M) {
		config := bson.M{"_id": "rs0", "version": 1, "members": append(others, bson.M{"_id": 0, "host": s.addr})}
		s.retry(s.root, "replSetReconfig", config, bson.E{Key: "force", Value: true})
	}
	reconfigure(bson.M{"_id": 1, "host": arbiter.addr, "arbiterOnly": true}, bson.M{"_id": 2, "host": s.freeAddr(), "priority": 0})
	restore = sync.OnceFunc(func() {
		reconfigure()
		arbiter.Stop()
		s.must(os.RemoveAll(arbiter.dir))
	})
	s.tb.Cleanup(restore)
	return restore
}
