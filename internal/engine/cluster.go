package engine

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"glados-agent/internal/engine/slurm"
	"glados-agent/internal/glados"
	"glados-agent/internal/home"
	"glados-agent/internal/tree"
	"glados-agent/keys"
)

func slurmFolder(dir home.Dir) slurm.Folder {
	return slurm.Folder(filepath.Join(dir.Sealed(), "slurm-v1"))
}

// slurmMark exists while the policy has a slurm key. It grants nothing.
func slurmMark(dir home.Dir) string { return filepath.Join(string(slurmFolder(dir)), "in-use") }

// UsesSlurm reports, with no need of the vault, whether the home's policy is likely to have a slurm key.
func UsesSlurm(dir home.Dir) bool { return tree.Exists(slurmMark(dir)) }

// cluster is the engine's use of Slurm. There is one even without Slurm, since jobs may be left from an earlier policy.
type cluster struct {
	*slurm.Cluster
	folder slurm.Folder
	vault  *keys.Vault
	config atomic.Pointer[slurm.Config] // nil runs trials on this machine
	served sync.Once
}

func openCluster(folder slurm.Folder, vault *keys.Vault, onChange func()) (c *cluster, err error) {
	c = &cluster{folder: folder, vault: vault}
	c.Cluster, err = slurm.Open(folder, c.key, onChange)
	return c, err
}

// key opens one run's files, and nothing else.
func (c *cluster) key(run string) keys.Secret {
	return keys.NewSecret(hex.EncodeToString(c.vault.Key("slurm run v1 " + run)))
}

func (c *cluster) exchange(run string) exchange { return newExchange(c.folder.Run(run), c.key(run)) }

// SetSlurm has the runs that start or resume from now on use Slurm or, with nil, this machine.
func (e *Engine) SetSlurm(config *slurm.Config) {
	e.cluster.config.Store(config)
	mark := slurmMark(e.config.Home)
	if config == nil {
		_ = os.Remove(mark) // if it stays, try asks for the passphrase without need
		return
	}
	e.cluster.Configure(*config)
	if os.MkdirAll(filepath.Dir(mark), 0o700) == nil && !tree.Exists(mark) {
		_ = os.WriteFile(mark, nil, 0o600) // the next start tries again
	}
}

// serveCluster begins to follow the jobs, once. It needs the write lock.
func (e *Engine) serveCluster() {
	e.cluster.served.Do(func() {
		e.cluster.Tidy(func(run string) bool {
			row, _ := e.find(run)
			return row.Status == glados.Running
		})
		removeAbandonedTries(e.config.Home)
		e.active.Go(func() { e.cluster.Serve(e.ctx) })
	})
}
