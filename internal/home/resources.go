package home

// ProtectResources records the folders that the policy names, and the sockets through which its units and
// containers are controlled. Confine keeps both from agents. It fails if a running agent can reach such a socket.
func (d Dir) ProtectResources(folders, sockets []string) error {
	return d.protect(Protected{Sockets: sockets}, func(p *Protected) { p.Folders, p.Sockets = folders, sockets })
}
