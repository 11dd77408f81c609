package view

import "context"

// sampleHoldsSecret looks at the start of each member, until it has read its fill.
func (z *Zip) sampleHoldsSecret(ctx context.Context) bool {
	const ofEach, inAll, costOfOpening = 1 << 20, 16 << 20, 4 << 10
	scan := &scanner{secrets: z.secrets}
	for i, m := range z.Members {
		if scan.facts.Secret || scan.facts.Bytes+int64(i)*costOfOpening > inAll {
			break
		}
		_ = m.unpack(ctx, scan, ofEach) // a damaged member is reported when it is opened
		_, _ = scan.Write(newline)
	}
	return scan.finish().Secret
}

// MemberWarnings says whether an archive's member holds a secret. Its views
// cannot tell, since they are cut from the masked text.
func (s Source) MemberWarnings(ctx context.Context, member string) ([]Warning, error) {
	if member == "" {
		return nil, nil
	}
	z, err := OpenZip(s.Data, s.Secrets)
	if err != nil {
		return nil, err
	}
	m, err := z.find(member)
	if err != nil {
		return nil, err
	}
	scan := &scanner{secrets: s.Secrets}
	if err := m.unpack(ctx, scan, MaxMemberBytes); err != nil || !scan.finish().Secret {
		return nil, err
	}
	return []Warning{{"secret?", "this member seems to hold a secret; " + whatIsMasked}}, nil
}
