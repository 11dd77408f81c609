package experiment

import "testing"

// Hydra 1.3 reads each spelling back as the value.
var hydraSpellings = map[string]string{
	`'${oc.env:HOME}'`:      `'\${oc.env:HOME}'`,
	`'a\${b} \\${c} $${d'`:  `'a\\\${b} \\\\\${c} $\${d'`,
	`"it's \\' a\\"`:        `'it\'s \\\' a\\'`,
	`'a,b'`:                 `'a,b'`,
	`'range(1,9) é=\n'`:     `'range(1,9) é=\n'`,
	`''`:                    `''`,
	`a/b-1.pt`:              `a/b-1.pt`,
	`[1e-5, ~, '${x}', no]`: `[1e-05,null,'\${x}',False]`,
	`{'a b': [c]}`:          `{a\ b:['c']}`,
}

func TestHydraSpelling(t *testing.T) {
	for written, want := range hydraSpellings {
		v := reread(t, mustParse(t, "program: a.py\nmethod: grid\nparameters: {k: {value: "+written+"}}")).parameters[0].values[0]
		same(t, written, v.hydra(), want)
	}
}
