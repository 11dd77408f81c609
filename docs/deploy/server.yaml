# Apply in GLADOS's namespace, after setting the image and --backend.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: glados-agent
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: glados-agent}
  template:
    metadata:
      labels: {app: glados-agent}
    spec:
      automountServiceAccountToken: false
      # 5 s to leave the service, 20 s for requests under way, and the rest for the audit log.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: registry.example.edu/glados-agent:latest
          args:
            - --listen=:8443
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            - --backend=http://glados-service-backend:5050
          env:
            - {name: GLADOS_MONGO_URI_FILE, value: /secrets/mongo-uri}
            - {name: GLADOS_CLIENT_ID_FILE, value: /secrets/client-id}
            - {name: GLADOS_CLIENT_SECRET_FILE, value: /secrets/client-secret}
          ports:
            - {name: https, containerPort: 8443}
          # Health answers 200 in degraded mode too. A replica then still serves
          # reads and says why it refuses the rest, and a restart would not help it.
          readinessProbe:
            httpGet: {path: /api/cli/health, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /api/cli/health, port: https, scheme: HTTPS}
            initialDelaySeconds: 10
            periodSeconds: 15
            timeoutSeconds: 5
          lifecycle:
            preStop:
              sleep: {seconds: 5} # Kubernetes 1.30 or later
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: tls, mountPath: /tls, readOnly: true}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: secrets
          secret: {secretName: glados-agent, defaultMode: 0440}
        - name: tls
          secret: {secretName: glados-agent-tls, defaultMode: 0440}
---
apiVersion: v1
kind: Service
metadata:
  name: glados-agent
spec:
  selector: {app: glados-agent}
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: glados-agent
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: glados-agent}
