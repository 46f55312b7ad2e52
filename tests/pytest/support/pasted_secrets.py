"""Invented secrets in the forms that people paste, and harmless text that looks like them.

In a form, ¤ stands for a password, § for a generated key, and «…» marks a secret that is written out.
"""

PASSWORDS = ("Tr0ub4dor-9x", "maple7Otter!", "k9Vq2mZp", "winter2031")
KEYS = ("9c41e07bd35a48f2a6d1b8e0c7f35d92", "Qm7xT2vLp9RkW4nZc8YbH3sJd6Fg", "bWFwbGU6b3R0ZXItOTEtZmFrZQ==")

FORMS = r"""
I made a new API key for staging. Here it is:⏎⏎§⏎⏎Try again.
The first password is below, so log in now:⏎¤
My recovery phrase for the old wallet:⏎«ripple anchor velvet tiger lunar cabin»
type «ripple anchor velvet» as the passphrase
my recovery code is ¤
join --token «k3v9qa.wmzhtrplex7bn»
net use X: share /user:bob ¤ /persistent:no
bad URL mysql:/bob:¤@db/shop
enable secret 0 ¤
smtp.example.invalid bob@example.invalid:¤
getConnection(⏎  url,⏎  "bob",⏎  "¤")
when sudo prompts you, type ¤
curl -b 'sessionid=§' https://example.invalid
curl -s --cookie "theme=dark; sid=§" https://example.invalid
curl -b sid=§ https://example.invalid
  ~ password = "old-one" -> "¤"
  ~ password = "¤" -> "new-one"
  + api_token = null -> "§"
https://example.invalid/maps?q=1&key=§
https://example.invalid/maps?q=1&key=«abcdefgh12345678»
https://example.invalid/callback?code=§&state=1
mvn verify -Dsonar.login=§
PASSWORD=«four words like this»
export DB_PASS=«Blue7 horse staple»
kind: Secret⏎data:⏎  first: YQ==⏎  config: §⏎type: Opaque
stringData:⏎  config: |⏎    «marzipan»⏎kind: Secret
{"data": {"config": "§"}, "kind": "Secret"}
kubectl create secret generic db --from-literal=config=¤
| user | password |⏎|---|---|⏎| bob | ¤ |
name,api_key,plan⏎bob,§,free
PASSWORD='«$uperMan»'
パスワード：«ひみつのあいことば»
DB_PASSWORD_PRODUCTION=¤
DB_PW=¤
export SMTP_PASS="¤"
MYSQL_ROOT_PASSWORD=«marzipan»
MYSQL_PWD=¤ mysqldump shop
REDISCLI_AUTH=¤
JWT_SECRET_OLD = ¤
GITHUB_TOKEN_READONLY=§
MAPS_API_KEY_STAGING_EU=§
OPENWEATHER_APIKEY=§
APP_KEY=base64:§
SECRET_KEY_BASE=§
ADMIN_PIN=«482913»
HASH_SALT=§
WALLET_MNEMONIC="«ripple anchor velvet tiger lunar cabin»"
BACKUP_PASSPHRASE=«correct horse battery staple»
set DBPASS=¤
setx API_TOKEN "§"
set -gx NPM_TOKEN §
$env:SQL_PASSWORD = '¤'
DB_PASSWORD=«p@ss(w0rd)[x]»
DB_PASSWORD=«$ecr3t!pw»
DB_PASSWORD=«ab;cd,ef&9»
API_TOKEN ?= §
password: «marzipan»
  adminPassword: "¤"
  - POSTGRES_PASSWORD=«marzipan»
  client-secret: §
  bind_pw: ¤
  password: >-⏎    ¤
  api_key: |⏎    §
  password: !!str ¤
  - name: DB_PASSWORD⏎    value: ¤
  - name: STRIPE_SECRET⏎    value: "«marzipan»"
  - key: SESSION_SECRET⏎    value: §
    client-key-data: §
  tls.key: §
  .dockerconfigjson: §
{user: "bob", pass: "¤"}
{"password":"¤","user":"bob"}
{"name": "API_TOKEN", "value": "§"}
{"value": "§", "name": "API_TOKEN"}
{⏎  "ParameterKey": "DBPassword",⏎  "ParameterValue": "¤"⏎}
{"auths": {"registry.example.invalid": {"auth": "§"}}}
{"SecretAccessKey": "§"}
{"refresh_token": "§", "expires_in": 3600}
{\"apiKey\":\"§\"}
{"SecretString": "¤"}
{"pin": 1, "passcode": "«739204»"}
{"api_keys": ["§"]}
{'db_passwd': u'¤'}
"password":⏎    "¤"
token = "§"
password = '''¤'''
spring.datasource.password=¤
aws_session_token = §
PrivateKey = §
psk="¤"
requirepass ¤
machine api.example.invalid login bob password ¤
storePassword '¤'
<password>¤</password>
<ApiKey>§</ApiKey>
<wsse:Password Type="PasswordText">¤</wsse:Password>
<add key="SmtpPassword" value="¤" />
<property name="db.password" value="¤"/>
<user username="tomcat" password="¤" roles="manager"/>
<key>APIToken</key>⏎<string>§</string>
<name>fs.s3a.secret.key</name><value>§</value>
<string name="maps_api_key">§</string>
<password><![CDATA[¤]]></password>
SECRET_KEY = b"¤"
SECRET_KEY = r'§'
apiKey: string = '§'
password: Optional[str] = "¤"
getenv("DB_PASSWORD", "¤")
os.environ.get('API_TOKEN', default='§')
os.environ["API_KEY"] = "§"
const secret = process.env.JWT_SECRET || '¤';
const key = process.env.API_KEY ?? "§";
ENV.fetch("SMTP_PASSWORD") { "¤" }
connect(host="db", user="bob", passwd="¤")
requests.get(url, auth=("bob", "¤"))
HTTPBasicAuth('bob', '¤')
smtp.login("bob@example.invalid", "¤")
dbPassword := "¤"
var apiToken string = "§"
const API_KEY: &str = "§";
let token = String::from("§");
private static final String DB_PASS = "¤";
dataSource.setPassword("¤");
props.put("mail.smtp.password", "¤");
new NetworkCredential("bob", "¤")
val clientSecret: String = "§"
NSString *apiKey = @"§";
char password[] = "¤";
#define WIFI_PASSWORD "¤"
define('DB_PASSWORD', '¤');
$db['password'] = '¤';
'secret' => '§',
:api_key => "§"
api_key <- "§"
if (password === "¤") {
var jwtKey = []byte("§")
headers.set("X-Api-Key", "§")
ConvertTo-SecureString "¤" -AsPlainText -Force
await page.fill('#password', '¤')
deploy --password ¤ --yes
deploy --db-password=¤
deploy --api-key '§'
java -Djavax.net.ssl.keyStorePassword=¤ -jar app.jar
keytool -list -storepass ¤
openssl pkcs12 -export -passout pass:¤
Connect-Db -Password ¤
["--token", "§"]
mysql -u root -p¤ shop
mongosh -u bob -p ¤
sqlcmd -S db -U sa -P '¤'
ldapsearch -D cn=admin -w ¤
sshpass -p ¤ ssh box
redis-cli -h cache -a ¤
curl -u bob:¤ https://example.invalid
curl -d 'user=bob&password=¤' https://example.invalid
htpasswd -b .htpasswd bob ¤
zip -P ¤ out.zip a.txt
echo "bob:¤" | chpasswd
echo ¤ | sudo -S apt update
echo '¤' | docker login -u bob --password-stdin
docker login -u bob -p ¤ registry.example.invalid
docker run -e "SA_PASSWORD=¤" mssql
ENV API_TOKEN §
ARG NPM_TOKEN=§
kubectl create secret generic db --from-literal=password=¤
helm install db chart --set auth.rootPassword=¤
gh secret set DEPLOY_TOKEN --body "§"
npm config set //registry.example.invalid/:_authToken §
dotnet user-secrets set "Db:Password" "¤"
aws ssm put-parameter --name /prod/db/password --value ¤
vault login §
ngrok config add-authtoken §
master_password = "¤"
variable "db_password" {⏎  type    = string⏎  default = "¤"⏎}
terraform apply -var 'db_password=¤'
smtp://bob@example.invalid:¤@host
mongodb+srv://bob:¤@cluster.example.invalid/shop
https://oauth2:¤@git.example.invalid/a.git
https://example.invalid/v1/maps?key=§&q=1
https://example.invalid/cb?client_secret=§&state=1
jdbc:postgresql://db/shop?user=bob&password=¤
jdbc:oracle:thin:bob/¤@db:1521:shop
bob:¤@tcp(db:3306)/shop
Server=db;User Id=sa;Password=¤;Encrypt=true
Driver={ODBC};Uid=bob;Pwd=¤;
Endpoint=sb://x.example.invalid/;SharedAccessKey=§
host=db user=bob password=¤ dbname=shop
Authorization: Basic §
Authorization: §
-H "X-Auth-Token: §"
Ocp-Apim-Subscription-Key: §
PRIVATE-TOKEN: §
Set-Cookie: sid=§; HttpOnly
CREATE USER bob WITH PASSWORD '¤';
ALTER USER bob IDENTIFIED WITH mysql_native_password BY '¤';
the password for the test box is ¤
The password is «marzipan».
my password is "«open sesame»"
I changed the admin password to ¤ yesterday
use ¤ as the password
¤ is the password for staging
here's the API key: §
Here is my token⏎⏎§
the token for the staging cluster: §
log in with user bob and password ¤
creds are bob / ¤
login: bob, pw: ¤
**Password:** `¤`
| password | ¤ |
the wifi password's ¤
パスワード：¤
パスワードは¤です
APIキー: §
密码：¤
数据库密码是¤，请连接
密钥为 §
비밀번호: ¤
비밀번호는 ¤ 입니다
contraseña: ¤
la contraseña del servidor es ¤
clave: ¤
senha: «marzipan»
a senha do banco é ¤
mot de passe : ¤
le mot de passe du serveur est ¤
Passwort: ¤
Das Datenbankpasswort lautet ¤
Kennwort = ¤
la password è ¤
wachtwoord: ¤
hasło: ¤
şifre: ¤
пароль от базы: ¤
Пароль — ¤
токен бота §
mật khẩu: ¤
kata sandi: ¤
كلمة المرور: ¤
पासवर्ड: ¤
lösenord: ¤
ROOTPW=¤
export RABBITMQ_DEFAULT_PASS=«guestling»
PASS=«marzipan»
DATABASE_PASSWORD_READ_REPLICA: «marzipan»
SLACK_SIGNING_SECRET_V2=«abcdefghijklmnop»
TOKEN_GITHUB=«qwhfkzmxnbvplrtd»
ENCRYPTION_KEY=«my-very-own-phrase»
DB_PASSWORD="«DRAGON_FIRE»"
DB_PASSWORD=«Hello.World»
DB_PASSWORD=«/xK9+pq2Lm»
PASSWORD='«$2b$12$KIXxPfnK6hZr0Qv»'
DB_PASSWORD=«ab9<cd>7z»
password=«-xk29Lq0z»
password: «Blue(Horse)7»
{user: bob, pass: ¤}
{ pass: "«marzipan»" }
pass: «marzipan»
SENTRY_DSN=https://«9c41e07bd35a48f2a6d1b8e0c7f35d92»@o1.example.invalid/2
AZURE_STORAGE_KEY=§
FIREBASE_SERVER_KEY = "§"
stripeKey = "§"
NEO4J_AUTH=neo4j/¤
session_id=1; BEARER=§
[{"Key":"db_password","Value":"¤"}]
{name = "API_TOKEN", value = "§"}
{ name: 'DB_PASSWORD', value: '¤' }
{\"name\": \"API_TOKEN\", \"value\": \"§\"}
{"key": "apiKey", "type": "string", "value": "§"}
System.getenv().getOrDefault("DB_PASSWORD", "«marzipan»")
env('MAIL_PASSWORD', '«marzipan»')
os.Setenv("API_TOKEN", "§")
os.getenv("DB_PASSWORD") or "¤"
ENV["DB_PASS"] ||= '¤'
my api key is «Zq7vKp2mXw9rT4», use it
gh secret set NPM_TOKEN --body «Zq7vKp2mXw9rT4»
DB_PASSWORD=${DB_PASSWORD:-¤}
password: ${DB_PASSWORD:¤}
password: str = Field(default="¤")
private readonly apiKey: string | undefined = "§";
public string Password { get; set; } = "¤";
Dim password As String = "¤"
(def api-key "§")
config :app, secret_key_base: "§"
SECRET_KEY = (⏎    "§"⏎)
DriverManager.getConnection(url, "root", "¤")
auth: { username: 'bob', password: `¤` }
printf '%s' "¤" | helm registry login r.invalid --password-stdin
echo -n § | gh auth login --with-token
wget --http-password=¤ http://example.invalid
smbclient //box/share -U bob%¤
mysqldump -uroot -p'¤' shop
curl --user "bob:¤" example.invalid
net use Z: /user:bob /password:¤
amqps://bob%40corp:¤@mq.invalid
postgres://bob:«12345#abc»@db/shop
X-Api-Key:§
The root password on the old staging database server is ¤, please rotate it
the password for db.example.invalid is ¤
the password for the test box is «marzipan»
the password for the test box is «marzipan» and the user is bob
Password for bob@example.invalid: ¤
password (staging): ¤
My API key for the weather service is §.
Try this key: §
Use the token § to call the API
the pw is ¤
The passphrase is «correct horse battery staple»
the PIN is «4829»
Username: bob⏎Password:⏎¤
user bob pass ¤
contraseña: «marzipan»
Contraseña de la base de datos: «marzipan»
パスワード：«marzipan»
パスワードは「¤」です
管理员密码 ¤
пароль: «рыбамеч»
мой пароль от сервера ¤
Mein Passwort für den Server ist ¤
Le mot de passe, c'est ¤
şifrem ¤
API-Schlüssel: §
clé API : §
"""

# The manual names these.
MISSED = r"""
PASSWORD=«$uperMan»
"""

HARMLESS = r"""
grep PWD⏎PWD=/srv/shop2/app
const TOKEN_RE = /[a-z0-9]{12}!/;
the key fingerprint is Qm7xT2vLp9RkW4nZc8YbH3sJd6Fg
gpg: using EDDSA key 9C41E07BD35A48F2A6D1B8E0C7F35D92
The password check fails in this file:⏎src/login2.py
To reset the password, run:⏎make reset2 now
use the same words as the passphrase
"jsonwebtoken": "^9.0.2"
"next-auth": "~4.24.5", "csrf-token": ">=1.2.0"
curl -b cookies.txt https://example.invalid
https://example.invalid/?code=404&key=name
kind: ConfigMap⏎data:⏎  config: production
| token | meaning |⏎|---|---|⏎| IDENT | a name |
パスワード：必須
the login page of the admin-panel
fix the login form in my-project and the login -page flag
password = models.CharField()
password = forms.CharField(widget=forms.PasswordInput)
id-token: write
if the tests pass: ...
SORT_KEY=created_at
PARTITION_KEY=customer_id
git checkout -b sk-1234-fix-rounding
git checkout -b sk-1234-fix-rounding-in-the-v2-invoice-totals
max_tokens=4096, token_count=1200, tokenizer=cl100k_base
input_tokens: 123456
token_limit = 200000
PASSWORD_MIN_LENGTH=12
PASSWORD_FILE=/run/secrets/db_password
TOKEN_URL=https://example.invalid/oauth2/token
token_type: "bearer"
secretName: shop-tls-2024
SECRET_NAME=prod/db/password
api_key_env = "OPENAI_API_KEY"
apiKey: process.env.API_KEY,
token = response.token
token := tokens[0]
self.password = password
connect(user=user, password=password)
login(token=access_token)
const token = await getToken();
password: string;
token: Option<String>,
api_key: &str,
password: z.string().min(8),
token: ${{ secrets.GITHUB_TOKEN }}
password = var.db_password
API_KEY=your-api-key-here
API_KEY=<your key>
API_KEY=...
TOKEN=$(cat token.txt)
TOKEN=$token
password: "%(db_password)s"
secrets: inherit
credentials: 'include'
persist-credentials: false
auth: "oauth2"
AUTH_PROVIDER=auth0
use_token = True
{"name": "API_TOKEN", "required": true}
{"name": "password", "type": "string"}
getenv("DB_PASSWORD", "")
["password", "username", "email"]
["API_TOKEN", "API_SECRET"]
<input type="password" name="password" placeholder="Password">
"password": "Password"
passwordLabel: "Enter your password"
raise ValueError("password is required")
print("Token:", token)
the password is wrong
The password is hashed with bcrypt.
the password is stored in config2.yaml
the token is base64-encoded
The secret is out.
the API key is in the .env file
password reset fails since v2.3.1
the token refresh was fixed in 9fceb02d0ae598e95dc970b74767f19372d61af8
the key is sha256
tests pass: 120/120
all tests pass in 12.53s
ok  PASS: TestLogin2
first pass = 3 errors
PWD=/srv/shop2
key: user_2024
cache_key = "user:1234:profile"
primary_key=True
public_key = "Qm7xT2vLp9RkW4nZc8YbH3sJd6Fg"
<li key="item-1">
pass the --token flag to the CLI
gh auth token | docker login --password-stdin
docker login ghcr.io && mkdir -p build
mysql -u root -p shop
docker run -p 3306:3306 mysql
src/auth/token.go:123: undefined: x
auth_test.go:45: token mismatch
Unexpected token: '}'
Token: expired
feat(auth): add OAuth2 login
grep -rn "password=" src/ | grep "foo"
postgres://user:${DB_PASSWORD}@db/shop
パスワードを変更してください
密码是必填项
la contraseña es incorrecta
Das Passwort ist falsch
пароль не подходит
Add a password field to the form; the password is optional
the password prompt is broken
the password check is in validate2()
The password hashing is bcrypt
password: bcrypt hash of the user's input
fix the password bug: issue-1234
move the password form to step-2 of the wizard
the password column is VARCHAR(255)
The secret is to keep functions small
token = lexer.next_token()
token=None
Token::Ident(name) => "identifier"
if token == "(":
if (token === "else") {
TOKEN_EOF = "EOF"
PASSWORD_RESET_SUBJECT = "Reset your password"
PASSWORD_HASHERS = ["argon2"]
ERR_BAD_PASSWORD = "bad_password"
password_confirmation: params[:password]
validates :password, length: { minimum: 8 }
CACHE_KEY=users:v2
S3_KEY=uploads/2024/a.png
METADATA_KEY = "entire/checkpoints/v1"
key: ${{ runner.os }}-node-${{ hashFiles('x') }}
key: 9fceb02d0ae598e95dc970b74767f19372d61af8x.json
passwordInput.addEventListener("keyup2", f)
passwordStrength = "medium"
secretKeyRef:⏎  name: db⏎  key: password
password:⏎  minLength: 8
kubectl get secret db-credentials-2 -o yaml
--password PASSWORD   the password to use
use --token instead of the prompt
pass 100000 rows to the function
go test ./auth -run TestPassword2FA
credentials: "same-origin"
cat /etc/passwd | grep 1000:1000
pwd: /home/bob
the token is 9fceb02 in the log
Tokens: 128000
--- PASS: TestTotals_V2/round_a1 (0.00s)
pass: 89
Unit tests pass: `make test`
Restored cache from key: deps-v1-linux-9c41e07bd35a48f2a6d1b8e0c7f35d92
"""


def lines(table):
    return [line.replace("⏎", "\n") for line in table.strip("\n").split("\n")]


def filled(form):
    """The form with each value that fits it, as pairs of the text and its secret."""
    if "«" in form:
        return [(form.replace("«", "").replace("»", ""), form[form.index("«") + 1 : form.index("»")])]
    if "¤" in form:
        return [(form.replace("¤", password), password) for password in PASSWORDS]
    return [(form.replace("§", key), key) for key in KEYS]


def leaks(secret, redacted):
    """Whether any four characters of the secret in a row are left."""
    return any(secret[start : start + 4] in redacted for start in range(len(secret) - 3))
