import type { Messages } from '../message';

export const signInMessages = {
  'access.current': ['This session', 'Esta sessão', 'Esta sesión'],
  'access.description': [
    'Who has a live token for this console. RBAC decides who can get one.',
    'Quem tem um token ativo deste console. O RBAC decide quem pode obter um.',
    'Quién tiene un token activo de esta consola. RBAC decide quién puede obtener uno.',
  ],
  'access.origin': ['From', 'Origem', 'Origen'],
  'access.revoke.text': [
    'The session ends within seconds. Its user can start another for as long as RBAC allows that.',
    'A sessão termina em segundos. O usuário pode iniciar outra enquanto o RBAC permitir.',
    'La sesión termina en segundos. Su usuario puede iniciar otra mientras RBAC lo permita.',
  ],
  'access.signIn': ['Sign-in', 'Login', 'Inicio de sesión'],
  'access.title': ['Access', 'Acesso', 'Acceso'],
  'access.tokenOf': ['the token of {user}', 'o token de {user}', 'el token de {user}'],
  'access.tokens': ['Console tokens', 'Tokens do console', 'Tokens de la consola'],
  'access.user': ['User', 'Usuário', 'Usuario'],

  'signIn.action': ['Sign in', 'Entrar', 'Iniciar sesión'],
  'signIn.as': ['You are signed in as {user}.', 'Você entrou como {user}.', 'Has iniciado sesión como {user}.'],
  'signIn.badNamespace': [
    'The name of a namespace has up to 63 letters, digits and dashes.',
    'O nome de um namespace tem até 63 letras, dígitos e hifens.',
    'El nombre de un namespace tiene hasta 63 letras, dígitos y guiones.',
  ],
  'signIn.choose': ['Choose a namespace', 'Escolha um namespace', 'Elige un namespace'],
  'signIn.console': [
    'It is part of the console. Run kubectl entrega console to get one.',
    'Ela faz parte do console. Execute kubectl entrega console para obter um.',
    'Es parte de la consola. Ejecuta kubectl entrega console para obtener uno.',
  ],
  'signIn.either': [
    'The team signs in here. If you are a customer, open this page from the product that sends your webhooks.',
    'A equipe entra por aqui. Se você é cliente, abra esta página pelo produto que envia seus webhooks.',
    'El equipo inicia sesión aquí. Si eres cliente, abre esta página desde el producto que envía tus webhooks.',
  ],
  'signIn.failed': ['Signing in failed', 'Não foi possível entrar', 'No se pudo iniciar sesión'],
  'signIn.forbidden': [
    'You may not read {namespace}. Ask an administrator for the right to list webhookevents there.',
    'Você não pode ler {namespace}. Peça a um administrador o direito de listar webhookevents nele.',
    'No puedes leer {namespace}. Pide a un administrador el permiso de listar webhookevents allí.',
  ],
  'signIn.foreign': [
    'This sign-in was not started in this tab, or has been used already.',
    'Este login não foi iniciado nesta aba, ou já foi usado.',
    'Este inicio de sesión no empezó en esta pestaña, o ya se usó.',
  ],
  'signIn.groups': ['Groups', 'Grupos', 'Grupos'],
  'signIn.identity': ['Your names in RBAC', 'Seus nomes no RBAC', 'Tus nombres en RBAC'],
  'signIn.late': [
    'This sign-in has expired, or has been used already.',
    'Este login expirou, ou já foi usado.',
    'Este inicio de sesión ha caducado, o ya se usó.',
  ],
  'signIn.namespace': ['Namespace', 'Namespace', 'Namespace'],
  'signIn.noNamespace': ['There is no namespace {namespace}.', 'O namespace {namespace} não existe.', 'El namespace {namespace} no existe.'],
  'signIn.none': [
    'You may read none of the namespaces that are in use. Ask an administrator for access, or name a new one.',
    'Você não pode ler nenhum dos namespaces em uso. Peça acesso a um administrador ou informe um novo.',
    'No puedes leer ninguno de los namespaces en uso. Pide acceso a un administrador o indica uno nuevo.',
  ],
  'signIn.open': ['Open', 'Abrir', 'Abrir'],
  'signIn.otherNamespace': ['Another namespace', 'Outro namespace', 'Otro namespace'],
  'signIn.partial': [
    'Not all namespaces could be listed. If yours is missing, type its name.',
    'Nem todos os namespaces puderam ser listados. Se faltar o seu, digite o nome.',
    'No se pudieron listar todos los namespaces. Si falta el tuyo, escribe su nombre.',
  ],
  'signIn.refused': ['Your identity provider answered: {reason}', 'Seu provedor de identidade respondeu: {reason}', 'Tu proveedor de identidad respondió: {reason}'],
  'signIn.team': ['Team console', 'Console da equipe', 'Consola del equipo'],
  'signIn.text': [
    'Signing in brings you back to this page.',
    'Ao entrar, você volta para esta página.',
    'Al iniciar sesión volverás a esta página.',
  ],
  'signIn.title': ['Sign in to see this page', 'Entre para ver esta página', 'Inicia sesión para ver esta página'],
} as const satisfies Messages;
