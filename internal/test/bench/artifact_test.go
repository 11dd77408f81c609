package bench

import (
	"archive/zip"
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"glados-agent/facade/tools"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/stocktest"
	"glados-agent/keys/trust"
)

func section(text string) *io.SectionReader {
	return io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
}

func randomBytes(size int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }

// output is a file that a server sends. It is made beforehand, so that making it is not timed.
func output(b *testing.B, fill func(io.Writer)) stocktest.Output {
	f, err := os.Create(filepath.Join(b.TempDir(), "output"))
	must(b, err)
	b.Cleanup(func() { _ = f.Close() })
	buffered := bufio.NewWriter(f)
	fill(buffered)
	must(b, buffered.Flush())
	must(b, f.Sync())
	size, err := f.Seek(0, io.SeekCurrent)
	must(b, err)
	return stocktest.Output{Size: size, Open: func() io.Reader { return io.NewSectionReader(f, 0, size) }}
}

// BenchmarkDownload compares request_artifact with net/http copying the same reply into a file.
func BenchmarkDownload(b *testing.B) {
	archive := output(b, func(w io.Writer) {
		z := zip.NewWriter(w)
		member, err := z.CreateHeader(&zip.FileHeader{Name: "weights.bin"})
		must(b, err)
		_, err = io.Copy(member, randomBytes(1<<30))
		must(b, err)
		must(b, z.Close())
	})
	var growth float64
	var stock *stocktest.Server
	var id string
	sealed := func() time.Duration {
		s := newFixture(b)
		defer os.RemoveAll(string(s.Dir))
		stock = s.login()
		id = stock.Add(stocktest.Experiment{Outputs: stocktest.Outputs{glados.Archive: archive}})
		broker := s.serve()
		defer broker.Kill()
		p, agent := process{b, broker.Cmd.Process.Pid}, s.agent()
		before := p.residentMiB()
		defer func() { growth = max(growth, p.peakMiB()-before) }()
		elapsed, content := s.timeUntilSealed(func() { agent.requestArtifact(id, "archive") })
		defer content.Close()
		if content.Size() != archive.Size {
			b.Fatalf("sealed %d bytes of %d", content.Size(), archive.Size)
		}
		return elapsed
	}
	m := interleave(3, sealed, func() time.Duration { return download(b, stock, id) })
	speed := func(d time.Duration) figure { return amount(float64(archive.Size)/(1<<20)/d.Seconds(), "MiB/s") }
	report("1 GiB from TLS to a sealed, synced file", speed(m[0]), speed(m[1]), "plain, synced", atLeast(0.5))
	reportLimit("Its growth in memory", mib(growth), mib(64))
}

func download(b *testing.B, stock *stocktest.Server, id string) time.Duration {
	transport, err := trust.Transport(stock.CA)
	must(b, err)
	f, err := os.Create(filepath.Join(b.TempDir(), "plain"))
	must(b, err)
	defer os.Remove(f.Name())
	defer f.Close()
	return timed(func() {
		body := strings.NewReader(fmt.Sprintf(`{"token":%q,"expID":%q}`, stocktest.Token, id))
		response, err := (&http.Client{Transport: transport}).Post(stock.URL+glados.RouteArchive, "application/json", body)
		must(b, err)
		defer response.Body.Close()
		if n, err := io.Copy(f, response.Body); n < 1<<30 {
			b.Fatalf("downloaded %d bytes: %v", n, err)
		}
		must(b, f.Sync())
	})()
}

// comparePages follows a released artifact's cursors to its end, and compares its last full page with its first.
func comparePages(agent *client, id string) {
	const arguments = `{"artifact_id":%q,"cursor":%q}`
	var lastFull string
	pages := 1
	for cursor := agent.query(tools.ReadArtifact, `{"artifact_id":%q}`, id).NextCursor; cursor != ""; pages++ {
		next := agent.query(tools.ReadArtifact, arguments, id, cursor).NextCursor
		if next != "" {
			lastFull = cursor
		}
		cursor = next
	}
	compare(fmt.Sprintf("read_artifact, the last full page of %d", pages), 15, burst(100, agent.caller(tools.ReadArtifact, arguments, id, lastFull)),
		burst(100, agent.caller(tools.ReadArtifact, `{"artifact_id":%q}`, id)), "the first", atMost(1.1))
}
