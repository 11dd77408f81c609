package tools

// WebIdentity is whom an OAuth access token stands for: one user of an issuer, through one client program.
type WebIdentity struct {
	Issuer  string `json:"issuer"`
	Subject string `json:"subject"`
	Client  string `json:"client"`
}

// IsZero reports whether there is no identity.
func (w WebIdentity) IsZero() bool { return w == WebIdentity{} }

// ProtectedResource is what web clients are told of how to sign in. It is zero while the policy has no oauth.
type ProtectedResource struct{ URL, Issuer, Scope string }
