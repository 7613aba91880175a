/** A question is a request that a server makes of its caller, for a person's input, a model's answer or its roots. */
import { HOST_METHODS } from '../../../protocol/conventions.js';
import { field, textField } from '../../../protocol/fields.js';
import { RPC } from '../../../protocol/rpc-codes.js';
import { limitSize } from '../collections.js';
import { safely } from '../warn.js';
import type { Call } from './call.js';
import type { NoAnswer, Wait } from './call-clock.js';
import { endingOfCancel } from './ending.js';
import { CANCEL_METHOD, ELICITATION, isRequest, type Message } from './messages.js';
import { relatedTaskOf } from './task-protocol.js';
import { messageOf } from './upstream.js';

const ROOTS = 'roots/list';
const URL_COMPLETE = 'notifications/elicitation/complete';
/** With these codes a caller says that the question itself was malformed, which is the server's fault. */
const BAD_QUESTION: unknown[] = [RPC.invalidRequest, RPC.invalidParams];
const MAX_QUESTIONS = 1_000;
const MAX_CUT_OFF = 100;
// From outside a server nobody can see when the work on a call stops.
const RUNS_ON_MS = 60_000;

type Id = string | number;

/** What an adapter provides for one connection. */
export interface QuestionLink {
  /** The caller's requests that await a reply. One that the adapter does not follow has no call. */
  openRequests(): (Call | undefined)[];
  /** Whether a native task seems to have asked the question with this id. */
  mayBeTasks(id: Id): boolean;
  toCaller(message: Message, relatedRequestId: Id | undefined): unknown;
  toServer(message: Message): unknown;
}

interface Question {
  id: Id;
  relatedRequestId: Id | undefined;
  /** The calls of which one asked it. Any other request, and a task, stands as `undefined`. */
  askers: Set<Call | undefined>;
  wait: Wait;
  /** Set in URL mode, where the answer says only that the person has gone to a web page. */
  elicitationId: string | undefined;
}

/** Whether a server cancels its question because it has waited long enough, and not because it is failing. */
export function isGivingUp(reason: unknown): boolean {
  const { outcome, unexplained } = endingOfCancel(reason);
  return outcome === 'client_timeout' || !!unexplained;
}

/** Sends one of the shim's own messages to a peer that may have gone. */
const tell = (send: () => unknown): void => void (async () => send())().catch(() => {});

/**
 * Follows the questions on one connection, and makes their calls wait. A question that does not name its call makes
 * every open call wait, since a deadline that comes late does less harm than one that cuts a person off.
 */
export class Questions {
  readonly #asked = new Map<unknown, Question>();
  /** The ids of the questions that the shim has answered with an error, in the caller's place. */
  readonly #withdrawn = new Set<unknown>();
  /** The latest calls that were cut off, whose handlers may still ask something. */
  readonly #cutOff = new Set<Call>();

  constructor(
    private readonly link: QuestionLink,
    private readonly now: () => number,
  ) {}

  /** Takes each message on its way to the caller, and returns whether it may go on. */
  fromServer(message: Message, relatedRequestId?: Id): boolean {
    if (message.method === undefined) return true;
    if (!isRequest(message)) safely(() => this.#noteEnd(message));
    else {
      this.#withdrawn.delete(message.id);
      if (HOST_METHODS.includes(message.method))
        return safely(() => this.#ask(message, relatedRequestId)) ?? true;
    }
    return true;
  }

  /** Takes each message on its way to the server, and returns whether it may go on. */
  fromCaller({ id, method, result, error }: Message): boolean {
    if (method !== undefined) return true;
    const question = this.#asked.get(id);
    if (!question) return !this.#withdrawn.has(id);
    for (const call of question.askers) call?.span.hideAnswers({ result });
    if (question.elicitationId !== undefined && field(result, 'action') === 'accept') {
      question.wait.isVisit = true;
      // A server need not say when the visit is over, so any of these calls may be the one that waits until its reply.
      question.wait.isGuess = false;
    } else {
      const isRefusal = error !== undefined && !BAD_QUESTION.includes(field(error, 'code'));
      safely(() => this.#close(question, isRefusal ? { refusal: messageOf(error) } : undefined));
    }
    return true;
  }

  /** Withdraws the questions of a call that was cut off, so that a late answer cannot set off its action. */
  callEnded(call: Call): void {
    // A call holds its arguments, and a session can last for days.
    for (const earlier of this.#cutOff) if (!this.#mayRunOn(earlier)) this.#cutOff.delete(earlier);
    if (call.isCutOff && !call.request.wait) limitSize(this.#cutOff.add(call), MAX_CUT_OFF);
    if (this.#asked.size === 0) return;
    for (const question of this.#asked.values()) {
      const { askers } = question;
      if (!askers.has(call)) continue;
      if (!call.isCutOff) askers.delete(call);
      // Another call may be the real asker, unless this one has waited for as long as is allowed.
      if (call.deadline?.passed === 'maxCallerWaitMs' || isUnwanted(question)) this.#withdraw(question);
      else if (askers.size === 0) this.#asked.delete(question.id);
    }
  }

  /** No answer can come any more, and nobody is left to tell. */
  callerLeft(): void {
    this.#asked.clear();
  }

  #ask({ id, method, params }: Message & { id: Id }, relatedRequestId: Id | undefined): boolean {
    const isNamed = relatedRequestId !== undefined;
    if (!isNamed && relatedTaskOf(params)) return true;
    const mayHaveAsked = (call: Call | undefined): boolean =>
      !isNamed || call?.request.id === relatedRequestId;
    let askers = this.link.openRequests().filter(mayHaveAsked);
    if (!isNamed && this.link.mayBeTasks(id)) askers.push(undefined);
    // Servers also ask for roots and for a model's answers in the background.
    if (askers.length === 0 && (isNamed || method === ELICITATION))
      askers = [...this.#cutOff].filter((call) => mayHaveAsked(call) && this.#mayRunOn(call));
    if (askers.length === 0) return true;

    const question: Question = {
      id,
      relatedRequestId,
      askers: new Set(askers),
      wait: { from: this.now(), isGuess: askers.length > 1 || (!isNamed && method === ROOTS) },
      elicitationId: field(params, 'mode') === 'url' ? (textField(params, 'elicitationId') ?? '') : undefined,
    };
    if (isUnwanted(question)) {
      this.#answerWithError(id);
      return false;
    }
    const [oldest] = this.#asked.values();
    const displaced = this.#asked.get(id) ?? (this.#asked.size < MAX_QUESTIONS ? undefined : oldest);
    if (displaced) this.#close(displaced);
    this.#asked.set(id, question);
    for (const call of askers) call?.beginWait(question.wait);
    return true;
  }

  #mayRunOn(call: Call): boolean {
    return call.request.side === 'server' ? call.working : this.now() - call.endedAt < RUNS_ON_MS;
  }

  /** The server ends a wait by cancelling its question, as an SDK does after 60 s, or by saying that a visit is over. */
  #noteEnd({ method, params }: Message): void {
    if (method === CANCEL_METHOD) {
      this.#withdrawn.delete(field(params, 'requestId'));
      const question = this.#asked.get(field(params, 'requestId'));
      if (question) this.#close(question, isGivingUp(field(params, 'reason')) ? 'given_up' : undefined);
    } else if (method === URL_COMPLETE) {
      for (const question of this.#asked.values())
        if (question.elicitationId === (textField(params, 'elicitationId') ?? '')) this.#close(question);
    }
  }

  #close(question: Question, noAnswer?: NoAnswer): void {
    this.#asked.delete(question.id);
    for (const call of question.askers) call?.endWait(question.wait, noAnswer);
  }

  #withdraw(question: Question): void {
    this.#close(question, 'given_up');
    // The server already has its answer, so only the call's own cancel can stop it.
    if (question.wait.isVisit) return;
    const params = { requestId: question.id, reason: 'Request timed out: its tool call has ended' };
    tell(() =>
      this.link.toCaller({ jsonrpc: '2.0', method: CANCEL_METHOD, params }, question.relatedRequestId),
    );
    this.#answerWithError(question.id);
  }

  #answerWithError(id: Id): void {
    limitSize(this.#withdrawn.add(id), MAX_QUESTIONS);
    const error = { code: RPC.requestTimeout, message: 'The tool call that asked this has ended' };
    // The server first hears that its call has ended, and may then cancel the question itself.
    setImmediate(() => {
      if (this.#withdrawn.has(id)) tell(() => this.link.toServer({ jsonrpc: '2.0', id, error }));
    });
  }
}

/** Whether every call that may have asked has been cut off. Without a limit on them, the shim only observes. */
const isUnwanted = ({ askers }: Question): boolean =>
  askers.size > 0 && [...askers].every((call) => call?.isCutOff && call.deadline);
