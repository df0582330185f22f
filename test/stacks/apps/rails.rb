# A Rails app in one file, with the defaults of its version: ruby rails.rb PORT.
require "rails"
require "action_controller/railtie"
require "active_record/railtie"
require "rack/handler/puma"

ENV["DATABASE_URL"] = "sqlite3:notes.db?timeout=5000"
Rails.env = "production"

class App < Rails::Application
  config.load_defaults 6.1
  config.root = Dir.pwd
  config.eager_load = false
  config.cache_classes = true
  config.secret_key_base = "for tests"
  config.logger = Logger.new($stderr)
  config.log_level = :warn
end
App.initialize!

App.routes.draw do
  get "login", to: "sessions#new"
  post "login", to: "sessions#create"
  scope "api" do
    get "me", to: "sessions#show"
    resources :notes, only: %i[index show create update destroy]
    resources :photos, only: :create
  end
end

class Note < ActiveRecord::Base; end
class Photo < ActiveRecord::Base; end
class Session < ActiveRecord::Base; end

class ApplicationController < ActionController::Base
  before_action :require_user

  private

  def require_user
    @user = Session.find_by(id: session[:id])&.user
    head :unauthorized unless @user
  end
end

class SessionsController < ApplicationController
  skip_before_action :require_user, except: :show
  after_action(except: :show) { cookies["CSRF-TOKEN"] = form_authenticity_token }

  def new = render(html: "Sign in")
  def show = render(json: { id: @user })

  def create
    reset_session
    session[:id] = Session.create!(user: params[:username]).id
    redirect_to "/app.html"
  end
end

class NotesController < ApplicationController
  def index = render(json: Note.all)
  def show = render(json: note)
  def create = render(json: Note.create!(fields), status: :created)
  def update = render(json: note.tap { _1.update!(fields) })

  def destroy
    note.destroy!
    head :no_content
  end

  private

  def note = Note.find(params[:id])
  def fields = params.permit(:title, :text)
end

class PhotosController < ApplicationController
  def create
    file = params.require(:file)
    sha256 = Digest::SHA256.file(file.path).hexdigest
    render json: Photo.create!(note: params[:note], name: file.original_filename, sha256:), status: :created
  end
end

# One thread, since this SQLite driver stops all of them while one waits for the write lock.
Rack::Handler::Puma.run(App, Host: "127.0.0.1", Port: ARGV[0], Threads: "1:1", Silent: true)
