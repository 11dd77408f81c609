# Runs "glados-agent server init" once. Delete the secret glados-agent-admin afterwards.
apiVersion: batch/v1
kind: Job
metadata:
  name: glados-agent-init
spec:
  backoffLimit: 2
  ttlSecondsAfterFinished: 3600
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: init
          image: registry.example.edu/glados-agent:latest
          args: [init]
          env:
            - {name: GLADOS_MONGO_URI_FILE, value: /secrets/mongo-uri}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: secrets
          secret: {secretName: glados-agent-admin, defaultMode: 0440}
